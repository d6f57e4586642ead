// Asking for a key, once the service has refused a request for want of one.

import { state, update, watch } from "../store.js";
import { $, say } from "./dom.js";

export function askForKey() {
  const [dialog, opener, input] = [$("#key"), $("#key-open"), $("#key-text")];
  opener.hidden = !state.key;
  opener.addEventListener("click", () => dialog.showModal());
  $(".close", dialog).addEventListener("click", () => dialog.close());

  // The prompt opens by itself once for each key that is refused, so that closing it is final.
  let refused;
  watch(["keyRefusal"], ({ key, keyRefusal }) => {
    $("#key-help").textContent = keyRefusal.message; // It may say where the key is to be found.
    if (refused === (refused = key)) return;
    say($(".fault", dialog), key && "The service does not know that key.");
    sessionStorage.removeItem("key");
    opener.hidden = false;
    if (!dialog.open) dialog.showModal();
  });

  $("form", dialog).addEventListener("submit", (event) => {
    event.preventDefault();
    const secret = input.value.trim();
    input.value = "";
    sessionStorage.setItem("key", secret);
    say($(".fault", dialog), null);
    dialog.close();
    update({ key: { secret } });
  });
}
