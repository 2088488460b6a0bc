// Places in the program's source.
import { make } from "./dom.js";

/** Like "model.cpp:19", or else the function; null if neither is known. @param {Place | null | undefined} place */
export function placeText(place) {
  if (!place?.file) return place?.function ?? null;
  return place.file.split("/").pop() + (place.line ? `:${place.line}` : "");
}

/** Like "Model::step, /src/model.cpp:19". @param {Place} place */
export function wholePlaceText({ file, line, function: name }) {
  return [name, file && file + (line ? `:${line}` : "")].filter(Boolean).join(", ");
}

/** @param {Place | null | undefined} place */
export function placeView(place) {
  return place && make("code", { class: "place clip", title: wholePlaceText(place) }, placeText(place));
}
