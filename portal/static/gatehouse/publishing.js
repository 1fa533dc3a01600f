// Choosing drafts, and dismissing what others answered.
(() => {
  // Tests, impact and approval belong to one choice of drafts, so another choice is another page.
  function showChoice(target) {
    const fields = new FormData(target.form);
    const query = new URLSearchParams(fields.getAll("revision").map((value) => ["revision", value]));
    if (!query.size) query.set("none", 1);
    if (fields.get("note")) query.set("note", fields.get("note"));
    location.replace(`?${query}#${target.id}`);
  }

  document.addEventListener("change", ({ target }) => target.matches("[data-draft]") && showChoice(target));
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "tick-all") return;
    target.form.querySelectorAll("[data-draft]").forEach((box) => (box.checked = true));
    showChoice(target);
  });

  // In place, since the page below may hold text that is not saved.
  document.addEventListener("click", async ({ target }) => {
    const { dismiss, token } = target.dataset ?? {};
    if (!dismiss) return;
    const reply = await fetch(dismiss, { method: "POST", headers: { "X-CSRFToken": token } }).catch(() => null);
    if (reply?.status === 204) target.parentElement.remove();
    else target.textContent = "Not dismissed: reload the page";
  });
})();
