// What a reader does with a page. Each visit returns what the reader saw.
import { fileURLToPath } from "node:url";

const painted = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

async function open(page, url) {
  await page.goto(url);
  if (!(await page.locator("main").count())) throw new Error("the page did not start");
  await painted(page);
}

const cells = (rows) => rows.evaluateAll((all) => all.map((row) => [...row.children].map((cell) => cell.textContent)));
const kernelRows = (page) => cells(page.locator("#kernels tbody tr"));
const kernelLabels = async (page) => (await kernelRows(page)).map(([label]) => label);
const viewText = (page) => page.locator("#timeline [role=status]").textContent();

export async function summary(page, url) {
  await open(page, url);
  return {
    sections: await page.locator("nav a").allTextContents(),
    facts: await page.locator(".facts").textContent(),
    shares: await cells(page.locator("#where .shares li")),
    advice: await page.locator("#advice li").allTextContents(),
    adviceTop: (await page.locator("#advice h2").boundingBox()).y,
    details: await page.locator("#details").textContent(),
  };
}

export async function table(page, url) {
  await open(page, url);
  const seen = { rows: await kernelRows(page) };
  const heading = page.locator("#kernels").getByRole("button", { name: "Launches" });
  await heading.click();
  seen.mostLaunchesFirst = await kernelLabels(page);
  await heading.press("Enter");
  seen.fewestLaunchesFirst = await kernelLabels(page);
  await page.keyboard.press("/");
  await page.keyboard.type("CHAIN");
  seen.found = await kernelLabels(page);
  return seen;
}

export async function kernel(page, url) {
  await open(page, url);
  await page.locator("#kernels").getByRole("button", { name: "follow_chain" }).press("Enter");
  const dialog = page.getByRole("dialog");
  await dialog.locator("summary").click();
  const seen = {
    title: await dialog.locator("h2").textContent(),
    headings: await dialog.locator("h3").allTextContents(),
    reasons: await cells(dialog.locator(".reasons li")),
    counters: await cells(dialog.locator(".counters tbody tr")),
    address: page.url(),
  };
  await page.keyboard.press("Escape");
  seen.focusAfterClosing = await page.evaluate(() => document.activeElement.textContent);
  await page.goto("about:blank");
  await open(page, seen.address);
  seen.titleByAddress = await dialog.locator("h2").textContent();
  return seen;
}

export async function code(page, url) {
  await open(page, url);
  await page.locator("#kernels").getByRole("button", { name: "follow_chain" }).click();
  const [source, assembly] = ["Source", "Assembly"].map((name) => page.getByRole("group", { name }));
  const shares = await source.locator("tr[tabindex] td:first-child").allTextContents();
  const hottest = shares.map(parseFloat).indexOf(Math.max(...shares.map((share) => parseFloat(share) || 0)));
  await source.locator("tr[tabindex]").nth(hottest).press("Enter");
  return {
    source: await cells(source.locator("tr.chosen")),
    assembly: await cells(assembly.locator("tr.chosen")),
    details: await page.locator("#details").textContent(),
  };
}

export async function timeline(page, url) {
  await open(page, url);
  const lanes = page.locator("#timeline .u-over").first();
  await page.locator("#timeline").scrollIntoViewIfNeeded();
  const box = await lanes.boundingBox(), picture = () => page.locator("#timeline canvas").first()
    .evaluate((canvas) => canvas.toDataURL());
  const titles = await page.locator("#timeline .lanes > div").allTextContents();
  const y = box.y + (box.height * (titles.findIndex((title) => title.startsWith("Kernels")) + 0.5)) / titles.length;
  const seen = { titles, charts: await page.locator("#timeline .names strong").allTextContents() };
  const firstPicture = await picture();
  seen.whole = await viewText(page);

  await page.mouse.move(box.x + box.width * 0.5, y);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.6, y, { steps: 3 });
  await page.mouse.up();
  await painted(page);
  seen.dragged = await viewText(page);
  seen.redrawn = (await picture()) !== firstPicture;
  seen.openedByDrag = await page.getByRole("dialog").count();
  await page.keyboard.press("+");
  seen.zoomedByKey = await viewText(page);
  await page.keyboard.press("0");
  seen.reset = await viewText(page);

  // On a busy machine the run has gaps between its kernels.
  let x = Math.round(box.x + box.width * 0.3);
  do await page.mouse.move((x += 3), y);
  while (!(await page.locator(".tooltip").isVisible()) && x < box.x + box.width);
  seen.tooltip = await page.getByRole("tooltip").locator("strong").textContent();
  await page.mouse.click(x, y);
  seen.opened = await page.getByRole("dialog").locator("h2").textContent();
  return seen;
}

/** The value that the chart of XVEs reads out at twenty places from left to right. */
export async function readings(page, url) {
  await open(page, url);
  const strip = page.locator("#timeline .strip", { hasText: "XVEs" });
  await strip.scrollIntoViewIfNeeded();
  const box = await strip.locator(".u-over").boundingBox(), values = [];
  for (let x = 0.1; x < 20; x++) {
    await page.mouse.move(box.x + (box.width * x) / 20, box.y + 5);
    values.push(await strip.locator(".number").first().textContent());
  }
  return { values };
}

export async function flame(page, url) {
  await open(page, url);
  const frames = page.locator(".flame button");
  const before = await frames.allTextContents();
  await frames.getByText("follow_chain").first().press("Enter");
  return { before, after: await frames.allTextContents() };
}

export async function ranks(page, url) {
  await open(page, url);
  return {
    headings: await page.locator("#ranks th").allTextContents(),
    rows: await cells(page.locator("#ranks table").first().locator("tbody tr")),
  };
}

export async function themes(page, url) {
  const background = () =>
    page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/g).map(Number));
  await page.emulateMedia({ colorScheme: "dark" });
  await open(page, url);
  const dark = await background();
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.setViewportSize({ width: 400, height: 800 });
  await painted(page);
  return { dark, light: await background(), narrowWidth: await page.evaluate(() => document.body.scrollWidth) };
}

export async function names(page, url) {
  await open(page, url);
  const labels = await kernelLabels(page), titles = [];
  for (const link of await page.locator("#kernels tbody .link").all()) {
    await link.click();
    titles.push(await page.getByRole("dialog").locator("h2").textContent());
    await page.keyboard.press("Escape");
  }
  return { labels, titles, text: await page.locator("main").textContent(), images: await page.locator("img").count() };
}

/** Milliseconds until the page is painted, the CPU that its process has used by then, and one step of zoom. */
export async function speed(page, url) {
  await open(page, url);
  const readyMs = await page.evaluate(() => performance.now());
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable");
  const { metrics } = await session.send("Performance.getMetrics");
  const cpuMs = 1000 * metrics.find(({ name }) => name === "ProcessTime").value;
  const zoomStartMs = await page.evaluate(() => performance.now());
  await page.getByRole("button", { name: "Zoom in" }).evaluate((button) => button.click());
  await painted(page);
  return { readyMs, cpuMs, zoomMs: (await page.evaluate(() => performance.now())) - zoomStartMs };
}

/** Loads an exported trace into the Performance panel. Debian builds Chromium without chrome://tracing. */
export async function tracing(page, url) {
  await page.goto("devtools://devtools/bundled/devtools_app.html?panel=timeline");
  await page.locator("input[type=file]").first().setInputFiles(fileURLToPath(url));
  return page.evaluate(async () => {
    const panel = (await import("./panels/timeline/timeline.js")).TimelinePanel.TimelinePanel.instance();
    while (!panel.hasActiveTrace()) await new Promise(requestAnimationFrame);
    const parsed = panel.getParsedTraceForLayoutTests();
    const threads = [...(parsed.data ?? parsed).Renderer.processes.values()].flatMap((it) => [...it.threads.values()]);
    return {
      kernels: threads.flatMap((thread) => thread.entries.filter((entry) => entry.cat === "kernel")
        .map((entry) => ({ name: entry.name, us: entry.dur, track: thread.name }))),
    };
  });
}
