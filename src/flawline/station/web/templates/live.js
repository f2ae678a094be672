// Names and reasons come from users and cameras, so they enter the page only as text.

const REFRESH_MS = 1000;
const PATIENCE_MS = 10000;
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function figure(verdict, picture) {
  const headline = element("b", { className: verdict.verdict }, `${verdict.verdict}: ${verdict.reason}`);
  const time = new Date(verdict.time).toLocaleTimeString();
  const details = [verdict.source, time, `${verdict.latency_ms.toFixed(1)} ms`].filter(Boolean);
  return element("figure", {}, picture, element("figcaption", {}, headline, details.join(" · ")));
}

function showRow(id, exhibits) {
  const showing = exhibits.map((shown) => `${shown.number} ${shown.time}`).join();
  if (byId(id).dataset.showing === showing) return;
  byId(id).dataset.showing = showing;
  const picture = (shown) => shown.picture && element("img", { src: shown.picture, alt: shown.reason });
  byId(id).replaceChildren(...exhibits.map((shown) => figure(shown, picture(shown))));
}

function showFaults(faults) {
  const items = Object.entries(faults).map(([part, fault]) => element("li", {}, `${part}: ${fault}`));
  byId("faults").replaceChildren(...items);
}

function show(recent) {
  byId("model").textContent = recent.model;
  byId("rate").textContent = recent.frames_per_second.toFixed(1);
  byId("reject-rate").textContent =
    recent.reject_rate === null ? "–" : `${(100 * recent.reject_rate).toFixed(1)}%`;
  byId("frames").textContent = recent.frames.toLocaleString();
  byId("unjudged").textContent = recent.unjudged.toLocaleString();
  showFaults(recent.faults);
  showRow("latest", recent.latest);
  showRow("rejects", recent.rejects);
}

async function refresh() {
  try {
    // A hidden tab would still make the station draw frames.
    if (!document.hidden) {
      const reply = await fetch("recent", { signal: AbortSignal.timeout(PATIENCE_MS) });
      show(await reply.json());
      document.body.classList.remove("stale");
    }
  } catch {
    document.body.classList.add("stale");
    showFaults({ page: "no answer from the server, so what is shown is out of date" });
  }
  setTimeout(refresh, REFRESH_MS);
}

async function withBoxes(file, detections) {
  const bitmap = await createImageBitmap(file);
  const canvas = element("canvas", { width: bitmap.width, height: bitmap.height });
  const pen = canvas.getContext("2d");
  const unit = Math.max(bitmap.width / 400, 0.5);
  pen.drawImage(bitmap, 0, 0);
  Object.assign(pen, { strokeStyle: "#ffb300", fillStyle: "#ffb300", lineWidth: unit });
  pen.font = `${10 * unit}px sans-serif`;
  for (const { label, score, box: [x1, y1, x2, y2] } of detections) {
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
    pen.fillText(`${label} ${score.toFixed(2)}`, x1, Math.max(y1 - 3 * unit, 10 * unit));
  }
  return canvas;
}

async function tryImage(file) {
  if (!file) return;
  try {
    const address = `inspect?${new URLSearchParams({ source: file.name })}`;
    const verdict = await (await fetch(address, { method: "POST", body: file })).json();
    // A browser cannot show a TIFF, but its verdict stands.
    const picture = await withBoxes(file, verdict.detections).catch(() => null);
    byId("tried").replaceChildren(figure(verdict, picture));
  } catch {
    byId("tried").replaceChildren(element("p", { className: "reject" }, `${file.name} got no verdict.`));
  }
  byId("tried").scrollIntoView({ block: "nearest" });
}

byId("file").addEventListener("change", (event) => tryImage(event.target.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  tryImage(event.dataTransfer.files[0]);
});
refresh();
