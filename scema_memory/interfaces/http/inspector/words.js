// Numbers, times and users' text, as they are shown.

export function moment(seconds, length = 10) {
  const date = new Date(seconds * 1000);
  return isNaN(date) ? String(seconds) : date.toISOString().slice(0, length).replace("T", " ");
}

/** Two decimals, or as many as a small number needs to show two digits. */
export function figure(value) {
  if (value === null) return "none";
  const size = Math.abs(value);
  if (size < 1e-12) return "0.00";
  if (size < 1e-5 || size >= 1e9) return value.toExponential(1);
  if (size < 0.1) return String(Number(value.toPrecision(2)));
  return size < 1000 ? value.toFixed(2) : Math.round(value).toLocaleString("en");
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const tick = (value) => (Math.abs(value) >= 1000 && Math.abs(value) < 1e15 ? compact.format(value) : figure(value));

/** It never cuts through an emoji, or between a letter and its marks. */
export function shorten(text, most) {
  if (text.length <= most) return text;
  const { index } = new Intl.Segmenter().segment(text.slice(0, most + 64)).containing(most);
  return `${text.slice(0, index)}…`;
}

const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

/** By most of its words. A browser goes by the first, which may be a Latin name. */
export function direction(text) {
  const words = text.slice(0, 2000).match(/[\p{L}\p{M}]+/gu) ?? [];
  return 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length > words.length ? "rtl" : "auto";
}

export const KINDS = {
  episodic: "Episode",
  semantic: "Belief",
  procedural: "Procedure",
  counterfactual: "Counterfactual",
};

/** What each part of a score stands for. */
export const PARTS = {
  meaning: "how close it is to the query in meaning",
  tokens: "how well each word of the query is matched somewhere in it",
  keywords: "the words that it shares with the query, rare ones above all",
  neighbours: "how well the turns around it match",
  name: "the query names its source or subject",
  date: "it is from a time that the query names",
  length: "long texts match by chance",
  chatter: "a turn that tells nothing of its speaker",
  machine: "a tool's call or result",
  crowding: "an assistant's or a tool's turn, after their best two",
  stance: "it states a liking, an aversion or a constraint",
  opening: "it is among a conversation's first turns",
  timed: "the query asks when, and it tells a time",
  failing: "it has failed several times in a row",
  decay: "its confidence, which fades while it lies unused",
  interference: "it goes behind one that is more current",
  later: "it may outdate another good match",
  earlier: "the query asks how it was before",
  edge: "it is related in a way that the query names",
  depth: "only a deeper search found it",
};
