"use strict";
// Text and elements. Everything from the log enters the page through visible(), as a text node or
// as an attribute that only holds text. Nothing is parsed as markup.
/* exported byId, element, visible, number, counted, moment, readMoment, duration, bytes, named, clipped */

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Child | (Child | Child[])[]} Content */

const INVISIBLE =
  // eslint-disable-next-line no-control-regex -- finding them is its job
  /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/g;
const NUMBERS = new Intl.NumberFormat("en-US");

/** Control characters and direction overrides become escapes. @param {string} text */
const visible = (text) => text.replaceAll("\r\n", "\n").replace(
  INVISIBLE, (found) => "\\u" + found.charCodeAt(0).toString(16).padStart(4, "0"));

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} children
 */
function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(2)) {
    if (child) made.append(child instanceof Node ? child : visible(child));
  }
  return made;
}

/** A name that someone else chose, which cannot reorder the words around it. @param {string} name */
const named = (name) => element("bdi", "", name);

/** @param {string} text @param {number} most */
const clipped = (text, most) => text.length > most ? `${text.slice(0, most)}…` : text;

/** @param {number} value */
const number = (value) => NUMBERS.format(value);

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** In UTC, to the second. @param {number} ms */
const moment = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

/** The reverse, where the end may be left out. NaN for anything else. @param {string} text */
function readMoment(text) {
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d[:.\d]*)Z?)?$/.exec(text.trim()) ?? [];
  return day ? Date.parse(`${day}T${time}Z`) : NaN;
}

/** @param {number} us */
const duration = (us) => us >= 1e6 ? `${(us / 1e6).toFixed(2)} s` : `${(us / 1e3).toFixed(2)} ms`;

/** @param {number} count */
const bytes = (count) => count >= 1 << 20 ? `${(count / (1 << 20)).toFixed(1)} MB`
  : count >= 1 << 10 ? `${(count / (1 << 10)).toFixed(1)} KB` : counted(count, "byte");
