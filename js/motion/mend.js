import { EMPTY_TEXT } from "../model/document.js";
import { box, button, element, setText } from "../ui/dom.js";

/** Covers the stage while the document cannot be read, and changes it only when asked to. */
export function mendPanel(session) {
  const reason = element("p", { role: "alert" });
  const source = element("textarea", { ariaLabel: "Motion document", spellcheck: false });
  const panel = box(
    "aa-mend",
    element("strong", {}, "This drawing cannot be opened. It is kept as it is."),
    reason,
    source,
    box(
      "aa-row aa-end",
      box(
        "aa-group",
        button({ label: "Use this text", onclick: () => session.rewrite(source.value) }),
      ),
      box("aa-group", button({ label: "Start again", onclick: () => session.rewrite(EMPTY_TEXT) })),
    ),
  );
  let shown;
  session.addEventListener("view", () => {
    panel.hidden = !session.problem;
    if (!session.problem) return;
    setText(reason, session.problem);
    if (shown !== session.text) source.value = shown = session.text;
  });
  return panel;
}
