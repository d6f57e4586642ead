// Inputs → session → store → views.

import { openExample } from "./examples.js";
import { followHistory } from "./history.js";
import { startSession } from "./session.js";
import { showAnswer } from "./views/answer.js";
import { showCompare } from "./views/compare.js";
import { showGallery } from "./views/gallery.js";
import { showInputs } from "./views/inputs.js";
import { showInspector } from "./views/inspector.js";
import { askForKey } from "./views/key.js";
import { showRegistry } from "./views/registry.js";
import { showRequest } from "./views/request.js";
import { showStatus } from "./views/status.js";
import { showTimeline } from "./views/timeline.js";
import { showTrellis } from "./views/trellis.js";

startSession();
showStatus(); // before the charts, which measure the cards that it reveals
showInputs();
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
