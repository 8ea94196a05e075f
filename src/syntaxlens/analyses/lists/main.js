// Made by syntaxlens. Use it as the main.js of an empty PCIbex project.
// PCIbex's counter chooses the list. Add ?participant=p01 to the link to log an id.
PennController.ResetPrefix(null);

const PHRASES = {
  start: "Press the space bar to begin.",
  yes: "F: yes",
  no: "J: no",
  maze: "E: left, I: right",
  wrong: "That was not it. Press the other key.",
  low: "completely unacceptable",
  high: "completely acceptable",
  end: "That is all. Thank you!",
};
/* MATERIALS */

// Ibex shows questions as HTML, and writes its results with commas and no quotes.
const asText = (text) => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
const asCell = (text) => String(text).replace(/[,\r\n]/g, encodeURIComponent);

// After a wrong choice the reader corrects it and goes on. The time is that of the first key.
define_ibex_controller({
  name: "WordMaze",
  jqueryWidget: {
    _init: function () {
      const { words, distractors } = this.options;
      const box = (tag, style) => Object.assign(document.createElement(tag), { dir: "auto", style });
      const sides = [0, 1].map(() => box("span", "display: inline-block; width: 10em; font-size: 2em; text-align: center"));
      const hint = box("p", "text-align: center");
      const lines = [];
      let at = 0, side, shownAt;
      const show = () => {
        side = at ? Number(Math.random() < 0.5) : 0;
        sides[side].textContent = words[at];
        sides[1 - side].textContent = distractors[at];
        hint.textContent = PHRASES.maze;
        shownAt = performance.now();
      };
      this.element[0].append(...sides, hint);
      show();
      const onKey = (event) => {
        const chosen = ["e", "i"].indexOf(event.key.toLowerCase());
        if (chosen < 0 || event.repeat) return;
        lines[at] ??= [
          ["Word number", at],
          ["Word", asCell(words[at])],
          ["Alternative", asCell(distractors[at])],
          ["Correct", chosen === side ? "yes" : "no"],
          ["Reading time to first answer", Math.round(performance.now() - shownAt)],
        ];
        if (chosen !== side) hint.textContent = PHRASES.wrong;
        else if (++at < words.length) show();
        else {
          document.removeEventListener("keydown", onKey);
          this.options._finishedCallback.call(this, lines); // which destroys its caller
        }
      };
      document.addEventListener("keydown", onKey);
    },
  },
  properties: { obligatory: ["words", "distractors"], htmlDescription: () => "Maze" },
});

function task(about) {
  if (SETTINGS.task === "reading") return ["DashedSentence", { s: [...about.words], hideUnderscores: false }];
  if (SETTINGS.task === "maze") return ["WordMaze", { words: about.words, distractors: about.distractors }];
  const points = [..."123456789".slice(0, SETTINGS.scale)];
  const ends = { leftComment: PHRASES.low, rightComment: PHRASES.high };
  return ["Question", { q: asText(about.sentence), as: points, presentAsScale: true, autoFirstChar: true, ...ends }];
}

function question(about) {
  const answers = { as: [["f", PHRASES.yes], ["j", PHRASES.no]], hasCorrect: about.answer === "yes" ? 0 : 1 };
  return ["Question", { q: asText(about.question), randomOrder: false, showNumbers: false, ...answers }];
}

const play = (name, [controller, options]) => newController(name, controller, options).center().print().log().wait().remove();

SetCounter("counter", "inc", 1);
Sequence("counter", "instructions", "trial", "send", "end");

newTrial("instructions",
  newText("instructions", asText(SETTINGS.instructions)).print(),
  newText("start", PHRASES.start).print(),
  newKey("space", " ").wait());

// Template keeps the rows of one Group, in their order.
AddTable("lists", "Group,sentence\n" + LISTS.flatMap((list, at) => list.map((number) => `${at + 1},${number}\n`)).join(""));
Template("lists", (row) => {
  const about = SENTENCES[row.sentence];
  return newTrial("trial", play("task", task(about)), ...(about.question ? [play("question", question(about))] : []))
    .log("participant", asCell(GetURLParameter("participant") ?? ""))
    .log("list", row.Group)
    .log("item", asCell(about.item))
    .log("condition", asCell(about.condition))
    .log("sentence", asCell(about.sentence))
    .log("target", (about.regions ?? []).indexOf("target") + 1 || "");
});

SendResults("send");
newTrial("end", newText("end", PHRASES.end).print(), newButton("never").wait());
