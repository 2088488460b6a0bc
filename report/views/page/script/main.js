// Puts the page together. A section with nothing to show is left out.
import { report } from "./data.js";
import { detailsSection, hostSection, transfersSection } from "./details.js";
import { kernelDialog } from "./dialog.js";
import { button, make } from "./dom.js";
import { flameSection } from "./flame.js";
import { idleSection } from "./idle.js";
import { kernelsSection } from "./kernels.js";
import { ranksSection } from "./ranks.js";
import { rooflineSection } from "./roofline.js";
import { stepsSection } from "./steps.js";
import { runTitle, summarySection } from "./summary.js";
import { followSystemTheme, toggleTheme } from "./theme.js";
import { timelineSection } from "./timeline.js";

followSystemTheme();
const sections = [
  summarySection(), kernelsSection(), stepsSection(), timelineSection(), idleSection(), rooflineSection(),
  flameSection(), ranksSection(), transfersSection(), hostSection(), detailsSection(),
].flatMap((node) => node ?? []);

document.title = `zeprof: ${runTitle(report.processes)}`;
document.body.append(
  make("header", "top", make("nav", "", make("strong", "", "zeprof"),
    sections.map((node) => make("a", { href: `#${node.id}` }, node.ariaLabel)),
    make("span", "push"), button("◐", toggleTheme, "Switch between light and dark"))),
  make("main", "", sections));
kernelDialog(document.body);
document.getElementById(location.hash.slice(1))?.scrollIntoView();
