"use strict";

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const chars = data.codes.map((code) => String.fromCodePoint(code));
const charSet = new Set(chars);
const glyphByChar = new Map(data.glyphs.map((glyph) => [glyph.char, glyph]));

const INITIAL_CARD_COUNT = 24;
const MAX_LISTED_CHARS = 60;
// Sizes are in CSS pixels.
const WATERFALL_SIZES = [9, 10, 12, 14, 16, 20, 24, 32, 48, 72, 96];
const GRID_CELL_SIZE = { width: 72, height: 80 };

const formatCodePoint = (char) => char.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
const formatChar = (char) => `${char} U+${formatCodePoint(char)}`;
const formatCount = (count) => count.toLocaleString("en");
const truncateText = (text, length) => [...text].slice(0, length).join("");

function formatCharList(list) {
  const overflowCount = list.length - MAX_LISTED_CHARS;
  const suffix = overflowCount > 0 ? ` and ${formatCount(overflowCount)} more` : "";
  return list.slice(0, MAX_LISTED_CHARS).map(formatChar).join(", ") + suffix;
}

/** String children become text nodes, so no data is ever parsed as markup. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Returns an SVG of the glyph in a 1000-unit em box, with y down and the baseline at 880. */
function createEmBox(char) {
  const guides = createSvgElement("path", { d: "M0 880H1000M500 0V1000" });
  const text = charSet.has(char) ? char : "";
  const glyph = createSvgElement("text", { class: "specimen", x: 500, y: 880 }, text);
  return createSvgElement("svg", { class: "em", viewBox: "0 0 1000 1000" }, guides, glyph);
}

function createGlyphCard(char) {
  const { origin = "", findings = [] } = glyphByChar.get(char) ?? {};
  const findingLines = findings.map(({ detail, severity }) =>
    createElement("p", { className: "reason" }, detail, createElement("span", {}, severity.toFixed(1))),
  );
  const originLabel = ["retried", "drawn"].includes(origin) ? ` · ${origin}` : "";
  const title = createElement("b", {}, `U+${formatCodePoint(char)}`);
  const caption = createElement("figcaption", {}, title, originLabel, ...findingLines);
  return createElement("figure", {}, createEmBox(char), caption);
}

const createDefinition = (name, value, className = "") =>
  createElement("div", {}, createElement("dt", {}, name), createElement("dd", { className }, value));
const createParagraph = ({ language, text }) =>
  createElement("p", { className: "specimen", lang: language }, text);

function loadFont() {
  const source = `url(data:font/sfnt;base64,${getElement("font").textContent})`;
  const face = new FontFace("Proofed", source);
  document.fonts.add(face);
  face.load().catch(() => (getElement("font-error").hidden = false));
}

function renderHeader() {
  const { family, style, version } = data.font;
  const { suspects: flaggedCount, left_out: omittedCount, origins } = data.summary;
  document.title = `${family} · proof`;
  getElement("running-head").append(family);
  document.querySelector("h1").append(family, createElement("small", {}, `${style} ${version}`));
  const { language, text } = data.passages[0];
  const isFullWidth = /^(zh|ja|und)/.test(language);
  getElement("headline").append(
    isFullWidth ? truncateText(text.replace(/[\p{P}\s]/gu, ""), 8) : truncateText(text, 13),
  );
  getElement("statistics").append(
    createDefinition("Characters", formatCount(chars.length)),
    createDefinition("To look at", formatCount(flaggedCount), flaggedCount ? "warning" : ""),
    ...(data.weights ? [createDefinition("Retried", formatCount(origins.retried ?? 0))] : []),
    createDefinition("Left out", formatCount(omittedCount), omittedCount ? "warning" : ""),
  );
}

function renderReferences() {
  if (!data.references.length) {
    getElement("references").remove();
    document.querySelector('nav [href="#references"]').remove();
    return;
  }
  for (const { name, char, guess, reading, image } of data.references) {
    const displayedChar = char ?? guess;
    const details = [
      displayedChar ? `${char ? "" : "taken for "}${formatChar(displayedChar)}` : "not identified",
      reading === "ink" ? "placed by its ink" : "read as the em box",
      ...(displayedChar && !charSet.has(displayedChar) ? ["not in the font"] : []),
    ];
    const lines = details.map((detail) => createElement("p", {}, detail));
    const caption = createElement("figcaption", {}, createElement("b", {}, name), ...lines);
    const thumbnail = createElement("img", { className: "em", src: image, alt: name });
    const figure = createElement("figure", {}, thumbnail, createEmBox(displayedChar), caption);
    getElement("reference-pairs").append(figure);
  }
}

function renderFlaggedGlyphs() {
  const omittedByReason = new Map();
  for (const { char, reason } of data.left_out) {
    if (!omittedByReason.has(reason)) omittedByReason.set(reason, []);
    omittedByReason.get(reason).push(char);
  }
  const lines = [...omittedByReason].map(
    ([reason, list]) => `Left out (${reason}): ${formatCharList(list)}`,
  );
  Object.assign(getElement("left-out"), { textContent: lines.join("\n"), hidden: !lines.length });
  getElement("no-findings").hidden = data.suspects.length + lines.length > 0;

  // Each click doubles the card count, so that thousands of cards need only a few clicks.
  const appendCards = () => {
    const cardCount = getElement("cards").childElementCount;
    const nextChars = data.suspects.slice(cardCount, Math.max(INITIAL_CARD_COUNT, 2 * cardCount));
    getElement("cards").append(...nextChars.map(createGlyphCard));
    const remainingCount = data.suspects.length - cardCount - nextChars.length;
    Object.assign(getElement("show-more"), {
      textContent: `Show more (${formatCount(remainingCount)} left)`,
      hidden: !remainingCount,
    });
  };
  getElement("show-more").addEventListener("click", appendCards);
  appendCards();
}

function renderPassages() {
  getElement("passages").append(...data.passages.map(createParagraph));
  for (const size of WATERFALL_SIZES) {
    const line = createParagraph(data.passages[0]);
    line.style.fontSize = `${size}px`;
    const label = createElement("span", {}, String(size));
    getElement("waterfall").append(createElement("div", {}, label, line));
  }
  const cjkPassages = data.passages.filter(({ language }) => /^(zh|ja|ko|und)/.test(language));
  const verticalPassages = (cjkPassages.length ? cjkPassages : data.passages).slice(0, 3);
  getElement("columns").append(...verticalPassages.map(createParagraph));
}

function initializeTypeTester() {
  const [input, output, sizeSlider] = ["tester-input", "tester-output", "size"].map(getElement);
  const isMissing = (char) => !charSet.has(char) && !"\n\t".includes(char);
  const createPlaceholder = (char) =>
    createElement("span", { className: "missing", title: formatChar(char) }, formatCodePoint(char));
  const updateOutput = () => {
    // Shaping composes decomposed hangul and kana, so the font needs only the precomposed forms.
    const composed = input.value.replace(/\P{M}[\p{M}\u1160-\u11ff]+/gu, (run) => run.normalize());
    const inputChars = [...composed];
    const missingChars = [...new Set(inputChars.filter(isMissing))];
    output.replaceChildren();
    for (const char of inputChars) output.append(isMissing(char) ? createPlaceholder(char) : char);
    output.normalize();
    output.style.fontSize = `${sizeSlider.value}px`;
    getElement("missing-chars").textContent = missingChars.length
      ? `Not in the font: ${formatCharList(missingChars)}`
      : "";
  };
  input.value = truncateText(data.passages.at(data.passages.length > 1 ? 1 : 0).text, 14);
  for (const control of [input, sizeSlider]) control.addEventListener("input", updateOutput);
  updateOutput();
}

/** Returns the distinct characters of a query: literals, U+6C38, or ranges such as U+4E00-4E0F. */
function parseQuery(query) {
  const groups = [];
  const pattern = /U\+([0-9a-f]{1,6})(?:-(?:U\+)?([0-9a-f]{1,6}))?,?|\S/giu;
  for (const [char, startHex, endHex] of query.matchAll(pattern)) {
    const [start, end] = [startHex, endHex ?? startHex].map((digits) => parseInt(digits, 16));
    const isInRange = (_, index) => start <= data.codes[index] && data.codes[index] <= end;
    if (!startHex) groups.push([char]);
    else if (endHex) groups.push(chars.filter(isInRange));
    else if (start <= 0x10ffff) groups.push([String.fromCodePoint(start)]);
  }
  return [...new Set(groups.flat())];
}

/** Returns the glyph's tags, which are both CSS classes and values of the glyph filter. */
function getGlyphTags(char) {
  const glyph = glyphByChar.get(char);
  return glyph ? [glyph.origin, ...(glyph.findings.length ? ["suspect"] : [])] : [];
}

/** The grid is virtualized: only visible rows are in the DOM, regardless of the glyph count. */
function initializeGlyphGrid() {
  const ids = ["scroller", "grid", "search", "glyph-filter"];
  const [scroller, grid, searchInput, tagFilter] = ids.map(getElement);
  let filteredChars = chars;
  const selectGlyph = (char) =>
    getElement("selected-glyph").replaceChildren(...(char ? [createGlyphCard(char)] : []));
  const createCell = (char) => {
    const className = ["specimen", ...getGlyphTags(char)].join(" ");
    const button = createElement("button", { className, onclick: () => selectGlyph(char) }, char);
    button.dataset.code = formatCodePoint(char);
    return button;
  };
  let renderedText = "";
  const renderVisibleRows = () => {
    const { width: cellWidth, height: cellHeight } = GRID_CELL_SIZE;
    const columnCount = Math.max(1, Math.floor(scroller.clientWidth / cellWidth));
    const firstRow = Math.floor(scroller.scrollTop / cellHeight);
    const rowCount = Math.ceil(scroller.clientHeight / cellHeight) + 1;
    const visibleChars = filteredChars.slice(firstRow * columnCount, (firstRow + rowCount) * columnCount);
    const totalRowCount = Math.ceil(filteredChars.length / columnCount);
    getElement("scroll-content").style.height = `${totalRowCount * cellHeight}px`;
    grid.style.gridTemplateColumns = `repeat(${columnCount}, minmax(0, 1fr))`;
    grid.style.transform = `translateY(${firstRow * cellHeight}px)`;
    if (visibleChars.join("") !== renderedText) grid.replaceChildren(...visibleChars.map(createCell));
    renderedText = visibleChars.join("");
  };
  const applyFilters = () => {
    const requestedChars = searchInput.value.trim() ? parseQuery(searchInput.value) : chars;
    const missingChars = requestedChars.filter((char) => !charSet.has(char));
    filteredChars = requestedChars.filter(
      (char) => charSet.has(char) && (!tagFilter.value || getGlyphTags(char).includes(tagFilter.value)),
    );
    const status = getElement("matches");
    status.replaceChildren(`${formatCount(filteredChars.length)} of ${formatCount(chars.length)}`);
    if (missingChars.length) {
      const message = `Not in the font: ${formatCharList(missingChars)}`;
      status.append(createElement("p", { className: "warning" }, message));
    }
    selectGlyph(filteredChars.find((char) => /[\p{L}\p{N}]/u.test(char)) ?? filteredChars[0]);
    scroller.scrollTop = 0;
    renderVisibleRows();
  };
  for (const control of [searchInput, tagFilter]) control.addEventListener("input", applyFilters);
  scroller.addEventListener("scroll", renderVisibleRows);
  new ResizeObserver(renderVisibleRows).observe(scroller);
  applyFilters();
}

function renderColophon() {
  const createProvenanceEntry = (role, { name, licences, sha256, scripts }) => {
    const details = [name, scripts.join(", "), licences.join(", "), `SHA-256 ${sha256.slice(0, 16)}`];
    return createDefinition(role, details.filter(Boolean).join(" · "));
  };
  getElement("colophon").append(
    ...data.sources.map((source) => createProvenanceEntry("Source", source)),
    ...(data.weights ? [createProvenanceEntry("Weights", data.weights)] : []),
    ...(data.kept.length ? [createDefinition("Hand edits kept", data.kept.join(", "))] : []),
    createDefinition("Proof", "Made by fontgen. This page holds the whole font."),
  );
}

loadFont();
renderHeader();
renderReferences();
renderFlaggedGlyphs();
renderPassages();
initializeTypeTester();
initializeGlyphGrid();
renderColophon();
