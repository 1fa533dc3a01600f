// A form acts once, however often it is sent. portal/ui/sent_forms.py is the other half.
(() => {
  const PATIENCE = 5000;
  const sentAt = new WeakMap();

  // A second click would cancel the first one's reply, which may hold a token that is shown only once.
  window.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
    if (event.timeStamp - sentAt.get(form) < PATIENCE) return event.preventDefault();
    sentAt.set(form, event.timeStamp);
    if (form.elements["form-id"]) return;
    const value = crypto.getRandomValues(new Uint32Array(4)).join("-");
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "form-id", value }));
  });
})();
