// Inputs → session → store → views.

import { openExample } from "./examples.js";
import { followHistory } from "./history.js";
import { startSession } from "./session.js";
import { showAnswer } from "./views/answer.js";
import { showCompare } from "./views/compare.js";
import { showFile } from "./views/file.js";
import { showFit } from "./views/fit.js";
import { showGallery } from "./views/gallery.js";
import { showInputs } from "./views/inputs.js";
import { showInspector } from "./views/inspector.js";
import { askForKey } from "./views/key.js";
import { showOpening } from "./views/opening.js";
import { showPlan } from "./views/plan.js";
import { showRegistry } from "./views/registry.js";
import { showRequest } from "./views/request.js";
import { showStatus } from "./views/status.js";
import { showTakeaway } from "./views/takeaway.js";
import { showTimeline } from "./views/timeline.js";
import { showTrellis } from "./views/trellis.js";

startSession();
showStatus(); // before the charts, which measure the cards that it reveals
showInputs();
showFile();
showOpening();
showPlan();
showFit();
showTakeaway();
showAnswer();
showTrellis();
showInspector();
showTimeline();
showCompare();
showRequest();
showRegistry();
askForKey();
showGallery();
followHistory(() => openExample(location.hash.slice(1)));
