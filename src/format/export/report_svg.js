// Zoom, search and details for a flame graph. Names are only ever handled as text.
"use strict";
const part = (id) => document.getElementById(id);
// Parents come before their children, and siblings from left to right.
const frames = new Map(Array.from(document.querySelectorAll(".frame"), (element) => {
  const start = Number(element.dataset.start);
  return [element, {
    element, start,
    end: start + Number(element.dataset.weight),
    depth: Number(element.dataset.depth),
    box: element.querySelector("svg"),
    name: element.querySelector("text").textContent,
  }];
}));
const root = frames.values().next().value;

function zoom(to) {
  const scale = 100 / (to.end - to.start);
  for (const frame of frames.values()) {
    const start = Math.max(frame.start, to.start), end = Math.min(frame.end, to.end);
    frame.element.classList.toggle("hidden", start >= end);
    frame.element.classList.toggle("above", frame.depth < to.depth);
    if (start < end) {
      frame.box.setAttribute("x", `${(start - to.start) * scale}%`);
      frame.box.setAttribute("width", `${(end - start) * scale}%`);
    }
  }
  part("reset").classList.toggle("hidden", to === root);
}

// The text as it stands, or else as a regular expression: "operator()" and "^sys_" both work.
function matcher(text) {
  const plain = (name) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = new RegExp(text, "i");
    const isLiteral = Array.from(frames.values()).some((frame) => plain(frame.name));
    return isLiteral ? plain : (name) => pattern.test(name);
  } catch {
    return plain;
  }
}

function search(text) {
  const matches = matcher(text);
  let matched = 0, countedUpTo = 0;
  for (const frame of frames.values()) {
    const isMatch = text !== "" && frame !== root && matches(frame.name);
    frame.element.classList.toggle("match", isMatch);
    // A match inside another one has been counted already.
    if (isMatch && frame.start >= countedUpTo) {
      matched += frame.end - frame.start;
      countedUpTo = frame.end;
    }
  }
  part("search").value = text;
  part("matched").textContent = text && `Matched: ${(100 * matched / root.end).toFixed(1)}%`;
}

if (root) {
  const frameAt = (event) => frames.get(event.target.closest(".frame"));
  part("frames").addEventListener("click", (event) => frameAt(event) && zoom(frameAt(event)));
  document.addEventListener("mouseover", (event) => {
    part("details").textContent = frameAt(event)?.element.firstChild.textContent ?? "";
  });
  part("reset").addEventListener("click", () => zoom(root));
  part("search").addEventListener("input", (event) => search(event.target.value));
  document.addEventListener("keydown", (event) => {
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (event.key === "Escape") {
      zoom(root);
      search("");
    } else if (isFind || (event.key === "/" && event.target !== part("search"))) {
      event.preventDefault();
      part("search").focus();
    }
  });
  search(new URLSearchParams(location.search).get("s") ?? "");
}
