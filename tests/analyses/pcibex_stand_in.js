// Stands in for the few parts of PCIbex that an export uses, and writes results in its layout.
const PennController = { ResetPrefix() {} }, tables = {}, trials = [], controllers = {};
const chain = (facts) => new Proxy(facts, { get: (own, name, self) => own[name] ?? (() => self) });
const newText = () => chain({ controller: "" }), newKey = newText, newButton = newText;
const newController = (name, controller, options) => chain({ name, controller, options });
const SetCounter = () => {}, Sequence = () => {}, SendResults = () => {}, GetURLParameter = () => "p,1";
const define_ibex_controller = ({ name, jqueryWidget }) => (controllers[name] = jqueryWidget);
const AddTable = (name, text) => (tables[name] = text.trim().split("\n").slice(1).map((line) => line.split(",")));
const Template = (name, make) =>
  tables[name].filter(([Group]) => Group === "2").forEach(([Group, sentence]) => trials.push(make({ Group, sentence })));
const newTrial = (label, ...elements) => ({ label, elements, logged: [], log(...pair) { this.logged.push(pair); return this; } });

function linesOf({ controller, options }) {
  const cell = (text) => text.replaceAll(",", "%2C");
  if (controller === "DashedSentence")
    return options.s.map((word, at) => [["Word number", at + 1], ["Word", cell(word)], ["Reading time", 300 + (at * 37) % 90],
      ["Newline?", false], ["Sentence (or sentence MD5)", cell(options.s.join(" "))]]);
  if (controller === "Question") {
    const shown = Object.assign(document.createElement("p"), { innerHTML: options.q });
    if (shown.children.length) throw Error(`markup in ${options.q}`);
    const isScale = options.hasCorrect === undefined;
    return [[["Question (NULL if none)", cell(options.q)], ["Answer", isScale ? options.as[2] : options.as[0][1]],
      ["Whether or not answer was correct (NULL if N/A)", isScale ? "NULL" : Number(options.hasCorrect === 0)], ["Time taken to answer", 900]]];
  }
  let lines, clock = 0;
  performance.now = () => clock;
  const box = document.createElement("div");
  controllers[controller]._init.call({ element: [box], destroy() {}, options: { ...options, _finishedCallback(found) { this.destroy(); lines = found; } } });
  options.words.forEach((word, at) => {
    clock += 500 + (at * 37) % 90;
    document.dispatchEvent(new KeyboardEvent("keydown", { key: box.firstChild.textContent === word ? "e" : "i" }));
  });
  return lines;
}

function results() {
  const first = ["Results reception time", "MD5 hash of participant's IP address", "Controller name", "Order number of item",
    "Inner element number", "Label", "Latin Square Group", "PennElementType", "PennElementName", "Parameter", "Value", "EventTime"];
  const out = ["# Results on Thu, 01 Jan 2026 10:00:00 GMT"];
  trials.forEach((trial, number) => trial.elements.forEach((element) => linesOf(element).forEach(([parameter, value, ...more]) => {
    const own = [...trial.logged, ...more, ["Comments", "NULL"]];
    out.push("# Columns below this comment are as follows:", ...[...first, ...own.map(([name]) => name)].map((name, at) => `# ${at + 1}. ${name}.`));
    out.push([1767261600, "0".repeat(32), "PennController", number, 0, trial.label, "NULL", `Controller-${element.controller}`, element.name,
      parameter[1], value[1], 1767261600000, ...own.map((pair) => pair[1])].join(","));
  })));
  return out.join("\n") + "\n";
}
