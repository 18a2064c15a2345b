// The editor's routes, as functions.

import { api } from "../../../scripts/api.js";

/** An error with the server's own explanation of what is wrong with a request. */
export class Refusal extends Error {}

const UNPROCESSABLE = 422;

async function post(route, body, signal) {
  const response = await api.fetchApi(`/animateanything/${route}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
  if (response.ok) return response;
  if (response.status === UNPROCESSABLE) throw new Refusal((await response.json()).error);
  throw new Error(`ComfyUI answered ${response.status}. See its log.`);
}

export const ask = async (route, body) => (await post(route, body)).json();

export const fetchPicture = async (file) =>
  createImageBitmap(await (await post("picture", { file })).blob());

/** Yields the preview's messages as they arrive: its regions, its notes, then each frame. */
export async function* streamPreview(body, signal) {
  const response = await post("preview", body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const message = JSON.parse(line);
      if (message.error) throw new Refusal(message.error);
      yield message.frame ? { frame: await decodeFrame(message.frame) } : message;
    }
  }
}

function decodeFrame(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return createImageBitmap(new Blob([bytes]));
}
