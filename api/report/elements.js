// Builds elements. Text from the model only ever becomes text nodes.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function classes(...names) {
  return names.filter(Boolean).join(" ");
}

function where(location) {
  const line = location.file && `${location.file}:${location.line}`;
  return [line, location.module && `in ${location.module}`].filter(Boolean).join(", ");
}

// JSON has null for an infinite error.
function errorText(error) {
  return error === null ? "infinite" : error === 0 ? "0" : error.toExponential(1);
}
