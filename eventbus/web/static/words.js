// Numbers, times and names as people read them.

import { now } from "./api.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
const format = (options) => {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (time) => formatter.format(new Date(time));
};

/** `45s`, `3m 20s`, `2h 5m`, as in the shell. With `parts` 1, only the larger unit. */
export function duration(seconds, parts = 2) {
  const left = Math.max(Math.floor(seconds), 0);
  const at = UNITS.findIndex(([, size]) => left >= size || size === 1);
  const [[large, size], [small, smallSize] = []] = UNITS.slice(at);
  const rest = parts > 1 && Math.floor((left % size) / smallSize);
  return `${Math.floor(left / size)}${large}${rest ? ` ${rest}${small}` : ""}`;
}

export const secondsSince = (time) => (now() - Date.parse(time)) / 1000;
export const between = (start, end) => duration((Date.parse(end) - Date.parse(start)) / 1000);
export const ago = (time) =>
  secondsSince(time) < 60 ? "just now" : `${duration(secondsSince(time), 1)} ago`;

export const clock = format({ timeStyle: "medium", hourCycle: "h23" });
export const day = format({ weekday: "short", month: "short", day: "numeric" });
export const shortDay = format({ month: "short", day: "numeric" });
export const fullTime = format({ dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const number = (value) => value.toLocaleString();
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const projectName = (path) => path?.split("/").findLast(Boolean) ?? "no project";
