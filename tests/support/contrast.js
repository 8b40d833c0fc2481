// Every text on the page, and every edge, bar and focus ring, that falls short of WCAG AA.
(() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  /** Paints the colours over one another, and gives the relative luminance of the result. */
  const luminance = (...colours) => {
    for (const colour of colours) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = (node) =>
    node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : ["white"];

  const seen = new Set();
  const faults = [];
  const check = (what, colour, on, least) => {
    const backs = behind(on).filter((back) => back !== "rgba(0, 0, 0, 0)");
    const pair = `${colour} on ${backs.at(-1)}, ${least}`;
    if (seen.has(pair)) return;
    seen.add(pair);
    const [low, high] = [luminance(...backs), luminance(...backs, colour)].sort((a, b) => a - b);
    const ratio = (high + 0.05) / (low + 0.05);
    if (ratio < least) faults.push(`${what}: ${pair} is ${ratio.toFixed(2)}`);
  };
  for (const node of document.querySelectorAll("body *")) {
    if (!node.checkVisibility()) continue;
    const style = getComputedStyle(node);
    const what = `${node.localName}.${node.className}`;
    if (style.opacity !== "1") faults.push(`${what} is translucent`);
    const hasText = [...node.childNodes].some((child) => child.nodeValue?.trim());
    if (hasText || node.matches("input, select")) check(what, style.color, node, 4.5);
    for (const part of node.placeholder ? ["::placeholder"] : ["::before", "::after"]) {
      const { color, content } = getComputedStyle(node, part);
      if (node.placeholder || content.length > 2 && content !== "none") check(what + part, color, node, 4.5);
    }
    if (node.matches("input, select")) check(`${what} edge`, style.borderTopColor, node.parentElement, 3);
    if (node.matches(".chart i")) check(`${what} bar`, style.backgroundColor, node.parentElement, 3);
    if (node.matches(":focus-visible")) check(`${what} ring`, style.outlineColor, node.parentElement, 3);
  }
  return { pairs: seen.size, faults };
})()
