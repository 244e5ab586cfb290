// What every report's widgets share. Titles and names are strangers' text, so they only ever go
// into textContent, value and attributes.
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// Add an HTML or SVG element to a parent of the same kind, and return it.
function add(parent, tag, attributes = {}, text = "") {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

// Add a paragraph in which what stands between backticks is a command, as in the page's own text.
function addSentence(parent, text, subject = "") {
  const paragraph = add(parent, "p", {}, subject);
  text.split("`").forEach((part, at) => (at % 2 ? add(paragraph, "code", {}, part) : paragraph.append(part)));
}

function addButton(parent, text, action) {
  const button = add(parent, "button", { type: "button" }, text);
  button.addEventListener("click", action);
  return button;
}

// Keep a widget's state in the browser's history, and call `draw` with it whenever it changes.
// Back, Forward and a reload then restore the search box and the result together.
// Return the function that changes the state. With `step`, Back undoes that change.
function remembered(widget, initial, draw) {
  // A report that is written anew has other rows, which an earlier state would not fit.
  const name = `${widget} ${document.lastModified}`;
  let state = history.state?.[name] ?? initial;
  const entry = () => ({ ...history.state, [name]: state });
  const restore = () => {
    // A link to a section makes an entry without a state, and must leave the widget as it is.
    state = history.state?.[name] ?? state;
    draw(state);
    history.replaceState(entry(), "");
  };
  addEventListener("popstate", restore);
  addEventListener("DOMContentLoaded", restore);
  return (changes, { step = false } = {}) => {
    state = { ...state, ...changes };
    draw(state);
    history[step ? "pushState" : "replaceState"](entry(), "");
  };
}

// Write to a search box only if it differs, which leaves the cursor and a half-typed letter alone.
function setQuery(input, query) {
  if (input.value !== query) input.value = query;
}

const reveal = (element) => element.scrollIntoView({ block: "nearest" });

// Return where a pointer is, in an SVG's own coordinates.
function pointerIn(svg, { clientX, clientY }) {
  return new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
}
