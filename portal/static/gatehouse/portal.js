// Behaviour that the portal's templates ask for with data attributes.
(() => {
  const CHECK_DELAY = 300;
  const RELOAD_DELAY = 1000;

  function setUpEditor(widget) {
    const { editor } = widget;
    editor.setOptions({
      enableKeyboardAccessibility: true, // or Tab could never leave it
      showFoldWidgets: false,
      textInputAriaLabel: widget.closest(".gh-field").querySelector("label").textContent,
      readOnly: Boolean(widget.closest("[data-readonly-editor]")),
    });
    editor.session.setMode(window.yamlWithRego());
    editor.on("change", () => widget.dispatchEvent(new Event("input", { bubbles: true })));
    const checked = widget.closest("[data-check]");
    if (checked) checkWhileTyping(editor, checked.dataset.check, widget.closest("form"));
  }

  // A login in another tab makes the form's CSRF token stale. This rejects while there is no login.
  async function renewToken(form) {
    const reply = await fetch("/admin/session/", { redirect: "manual" });
    if (!reply.ok) throw new Error("The login has ended.");
    return (form.elements.csrfmiddlewaretoken.value = await reply.text());
  }

  function checkWhileTyping(editor, url, form) {
    let timer;
    async function check() {
      const text = editor.getValue();
      const problems = await renewToken(form)
        .then((csrfmiddlewaretoken) => fetch(url, { method: "POST", body: new URLSearchParams({ text, csrfmiddlewaretoken }) }))
        .then(async (reply) => (await reply.json()).problems)
        .catch(() => [{ type: "warning", text: "The text could not be checked. Is the portal away, or has your login ended?" }]);
      if (text === editor.getValue()) showProblems(editor, problems);
    }
    editor.on("change", () => {
      clearTimeout(timer);
      timer = setTimeout(check, CHECK_DELAY);
    });
    check();
  }

  function showProblems(editor, problems) {
    editor.session.setAnnotations(problems.map(({ line, text, type }) => ({ row: (line || 1) - 1, text, type })));
    const rows = problems.map(({ line, text, type }) => {
      const row = Object.assign(document.createElement("button"), { type: "button", className: `gh-${type}` });
      row.textContent = line ? `Line ${line}: ${text}` : text;
      row.addEventListener("click", () => {
        editor.gotoLine(line || 1);
        editor.focus();
      });
      return row;
    });
    const none = Object.assign(document.createElement("p"), { className: "gh-success", textContent: "None found." });
    document.getElementById("problems").replaceChildren(...(rows.length ? rows : [none]));
  }

  function reloadWhileRunning() {
    const part = document.querySelector("[data-reload]");
    if (!part) return;
    setTimeout(async () => {
      const reply = await fetch(part.dataset.reload).catch(() => null);
      if (reply && (!reply.ok || reply.redirected)) return;
      if (reply) part.outerHTML = await reply.text();
      reloadWhileRunning();
    }, RELOAD_DELAY);
  }

  function guard(form) {
    form.addEventListener("input", ({ target }) => {
      if (target.type !== "search") form.dataset.guard = "dirty";
    });
    form.addEventListener("submit", ({ defaultPrevented }) => {
      if (!defaultPrevented) form.dataset.guard = "clean";
    });
    window.addEventListener("beforeunload", (event) => {
      if (form.dataset.guard === "dirty") event.preventDefault();
    });
  }

  // Sent after the login has ended, a form would lead to the login page, and its text would be gone.
  function sendOnlyWhileLoggedIn(form) {
    const notice = document.getElementById("not-sent");
    let cleared = false;
    form.addEventListener("submit", async (event) => {
      if (cleared) return;
      event.preventDefault();
      if (!(await renewToken(form).catch(() => null))) return notice.showModal();
      cleared = true;
      form.requestSubmit(event.submitter);
      cleared = false;
    });
    notice.addEventListener("click", ({ target }) => target.matches(".gh-button") && notice.close());
  }

  // Unfold makes its account menu, theme switch and filters from elements that take only clicks.
  function openToKeyboard(element) {
    element.tabIndex = 0;
    element.role = "button";
    element.addEventListener("keydown", (event) => {
      if (event.target !== element || !["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      element.click();
    });
  }

  // No link to a fragment: that would follow each form to its reply, and scroll the message away.
  function skipSidebar() {
    Object.assign(document.getElementById("main"), { tabIndex: -1 }).focus();
  }

  // A page with a running job reloads every few seconds, and Tab would start from the top each time.
  function keepFocusOverReloads() {
    if (performance.getEntriesByType("navigation")[0]?.type === "reload") {
      const controls = [...document.querySelectorAll("a, button, input, select")];
      controls.find((control) => describe(control) === sessionStorage.focused)?.focus({ preventScroll: true });
    }
    window.addEventListener("pagehide", () => (sessionStorage.focused = describe(document.activeElement)));
  }

  const describe = ({ tagName, href, name, textContent }) => JSON.stringify([tagName, href, name, textContent.slice(0, 200)]);

  // On a phone, unfold labels a list's first cell as a checkbox unless it holds a link.
  function labelFirstCells() {
    const heading = document.querySelector("#result_list thead th:first-child")?.textContent.trim().split("\n")[0];
    const cells = document.querySelectorAll('#result_list td[data-label="Select record"]:not(:has(input))');
    cells.forEach((cell) => (cell.dataset.label = heading));
  }

  // There is always an empty row for one more namespace.
  document.addEventListener("input", ({ target }) => {
    const last = target.closest("[data-mode-rows]")?.lastElementChild;
    if (!last?.querySelector("input").value) return;
    const row = last.cloneNode(true);
    row.querySelector("input").value = "";
    last.after(row);
  });

  document.addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll(".gh-page form[method=post]:is([data-guard], :has(textarea))").forEach(sendOnlyWhileLoggedIn);
    document.querySelectorAll("form[data-guard]").forEach(guard);
    document.querySelectorAll(":is(a, span, .cursor-pointer)[x-on\\:click]:not(button, [href])").forEach(openToKeyboard);
    document.getElementById("skip-sidebar")?.addEventListener("click", skipSidebar);
    labelFirstCells();
    keepFocusOverReloads();
    reloadWhileRunning();
    // Added this late, it runs after django-ace's own listener has made the editors.
    window.addEventListener("load", () => document.querySelectorAll(".django-ace-widget").forEach(setUpEditor));
  });
})();
