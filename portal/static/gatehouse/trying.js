// The form for a case, in the playground and beside a policy's editor.
(() => {
  const form = document.getElementById("try");
  if (!form) return;
  const result = document.getElementById("result");
  const editor = document.getElementById("edit");

  // A manifest may hold secrets, so it is remembered by this tab alone, and for one user.
  const key = `case of ${form.dataset.remember}`;
  const fields = ["manifest", "operation", "username", "groups", "old"].map((name) => form.elements[name]).filter(Boolean);
  function remember() {
    if (fields.length) sessionStorage[key] = JSON.stringify(Object.fromEntries(fields.map(({ name, value }) => [name, value])));
  }
  if ("restore" in form.dataset && sessionStorage[key]) {
    const stored = JSON.parse(sessionStorage[key]);
    for (const field of fields) {
      if (field.value !== stored[field.name]) field.closest("details")?.setAttribute("open", "");
      field.value = stored[field.name];
    }
  } else if (!("restore" in form.dataset)) remember();
  window.addEventListener("pagehide", () => "edited" in form.dataset && remember());

  document.addEventListener("input", ({ target }) => {
    if (!target.closest("#try, #edit") || target.closest("#result, [form=open]")) return;
    result.classList.add("gh-edited");
    if (form.contains(target)) form.dataset.edited = "";
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.stopPropagation();
    form.requestSubmit();
  }, true);

  const showResult = () => result.querySelector("[role=alert], [role=status]")?.scrollIntoView({ block: "nearest" });
  if (!editor) return window.addEventListener("load", showResult);

  let latest = 0;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const run = ++latest;
    const body = new URLSearchParams(new FormData(form, event.submitter));
    // FormData leaves out what is disabled, as the modes of a read-only policy are.
    for (const { name, value } of editor.elements) if (name) body.append(name, value);
    const html = await fetch("/admin/session/", { redirect: "manual" })
      .then(async (session) => {
        if (!session.ok) return null;
        body.set("csrfmiddlewaretoken", await session.text());
        const reply = await fetch(form.dataset.url, { method: "POST", body, redirect: "manual" });
        return reply.ok ? reply.text() : null;
      })
      .catch(() => null);
    if (run !== latest) return;
    result.innerHTML = html ?? '<p class="gh-error" role="alert">Nothing was run. Is the portal away, or has your login ended?</p>';
    if (!body.has("keep")) result.classList.remove("gh-edited");
    showResult();
  });
})();
