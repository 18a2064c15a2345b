import { app } from "../../scripts/app.js";
import { CameraView } from "./camera/view.js";
import { PoseFile } from "./camera/pose_file.js";
import { autoplayInNode, autoplayInPage } from "./host/autoplay.js";
import { listenForRuns } from "./host/runs.js";
import { addViewWidget, announceChange } from "./host/widget.js";
import { cameraWiring, motionWiring } from "./model/wiring.js";
import { MotionEditor } from "./motion/editor.js";
import { element } from "./ui/dom.js";

app.registerExtension({
  name: "AnimateAnything.Editor",

  init() {
    const href = new URL("style.css", import.meta.url);
    document.head.append(element("link", { rel: "stylesheet", href }));
    listenForRuns();
    autoplayInPage();
  },

  nodeCreated(node) {
    if (node.comfyClass === "AAPreviewFlow") autoplayInNode(node);
  },

  getCustomWidgets: () => ({
    AA_MOTION: (node, name) =>
      addViewWidget(node, name, new MotionEditor(announceChange), {
        readWiring: motionWiring,
        minWidth: 560,
        minHeight: 600,
      }),
    AA_CAMERA_VIEW: (node, name) =>
      addViewWidget(node, name, new CameraView(announceChange, new PoseFile(node)), {
        readWiring: cameraWiring,
        minWidth: 440,
        minHeight: 250,
      }),
  }),
});
