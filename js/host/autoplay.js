/** Autoplays Preview Flow's clip when it arrives. ComfyUI's player would wait for a click. */

const PREVIEW_FILE = /[?&]filename=animateanything_\w+\.mp4/;

function play(video) {
  if (!(video instanceof HTMLVideoElement) || !PREVIEW_FILE.test(video.currentSrc)) return;
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  Object.assign(video, { muted: true, loop: true });
  video.play().catch(() => {}); // A newer clip may replace this one before it starts.
}

/** Nodes 2.0 loads its players inside the page. */
export function autoplayInPage() {
  document.addEventListener("loadeddata", (event) => play(event.target), true);
}

/** The classic canvas loads a player first, and then puts it in the node's `videoContainer`. */
export function autoplayInNode(node) {
  let container;
  const observer = new MutationObserver(() => play(container?.querySelector("video")));
  Object.defineProperty(node, "videoContainer", {
    configurable: true,
    get: () => container,
    set(value) {
      container = value;
      if (value) observer.observe(value, { childList: true });
    },
  });
}
