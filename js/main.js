import { app } from "../../scripts/app.js";
import { CameraView } from "./camera/view.js";
import { setChainPivot } from "./camera/pivot.js";
import { PoseFile } from "./camera/pose_file.js";
import { autoplayInNode, autoplayInPage } from "./host/autoplay.js";
import { watchFiles } from "./host/files.js";
import { addFlowUpload } from "./host/flow_upload.js";
import { listenForNotes } from "./host/notes.js";
import { listenForRuns } from "./host/runs.js";
import { watchSteering } from "./host/steering.js";
import { clearSampleOnNewPicture, openTemplate } from "./host/templates.js";
import { addViewWidget, announceChange } from "./host/widget.js";
import { siteOf } from "./model/graph.js";
import { useSchema } from "./model/schema.js";
import {
  bypassActions,
  cameraWiring,
  motionWiring,
  setCameraMove,
  setWindowPlace,
} from "./model/wiring.js";
import { MotionEditor } from "./motion/editor.js";
import { element } from "./ui/dom.js";

const SCORE_WIDTH = 440; // Its picture has a caption and a graph.

/** Binds one of wiring.js's graph-editing functions to `node`. */
function changing(node, change) {
  return (...values) => {
    change(app.rootGraph, siteOf(app.rootGraph, node), ...values);
    announceChange();
  };
}

app.registerExtension({
  name: "AnimateAnything.Editor",

  init() {
    const href = new URL("style.css", import.meta.url);
    document.head.append(element("link", { rel: "stylesheet", href }));
    listenForRuns();
    watchFiles();
    listenForNotes();
    watchSteering();
    autoplayInPage();
  },

  nodeCreated(node) {
    if (node.comfyClass === "AAPreviewFlow") autoplayInNode(node);
    if (node.comfyClass === "AAImportFlow") addFlowUpload(node);
    if (node.comfyClass === "AAScoreVideo") node.setSize([SCORE_WIDTH, node.size[1]]);
  },

  afterConfigureGraph: openTemplate,

  getCustomWidgets: () => ({
    AA_MOTION(node, name, [, options]) {
      useSchema(options.document);
      const editor = new MotionEditor(announceChange, {
        placeWindow: changing(node, setWindowPlace),
        setCameraMove: changing(node, setCameraMove),
        bypassActions: changing(node, bypassActions),
      });
      return addViewWidget(node, name, editor, {
        readWiring: motionWiring,
        onWatch: (site) => clearSampleOnNewPicture(site, editor.session),
        minWidth: 560,
        minHeight: 600,
      });
    },
    AA_CAMERA_VIEW(node, name) {
      const setPivot = (text) => setChainPivot(app.rootGraph, node, text);
      const view = new CameraView(
        announceChange,
        new PoseFile(node),
        setPivot,
        changing(node, setWindowPlace),
      );
      return addViewWidget(node, name, view, {
        readWiring: cameraWiring,
        minWidth: 440,
        minHeight: 250,
      });
    },
  }),
});
