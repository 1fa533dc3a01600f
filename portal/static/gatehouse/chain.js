// The chain editor. The form posts the steps in the order of the list, so moving a row is all it takes.
(() => {
  const list = document.getElementById("steps");
  const catalogue = document.getElementById("catalogue");
  if (!catalogue) return;

  const position = (step) => `${[...list.children].indexOf(step) + 1} of ${list.children.length}`;

  function changed(text) {
    document.getElementById("announcement").textContent = text;
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const MOVES = {
    ArrowUp: (step) => step.previousElementSibling?.before(step),
    ArrowDown: (step) => step.nextElementSibling?.after(step),
    Home: (step) => list.prepend(step),
    End: (step) => list.append(step),
  };

  list.addEventListener("keydown", (event) => {
    const move = event.target.matches("[data-handle]") && MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    const step = event.target.closest("li");
    move(step);
    event.target.focus({ preventScroll: true });
    step.scrollIntoView({ block: "nearest" });
    changed(`${step.dataset.title} is step ${position(step)}`);
  });

  let dragged = null;
  list.addEventListener("dragstart", (event) => {
    if (!event.target.matches?.("[data-handle]")) return;
    dragged = event.target.closest("li");
    event.dataTransfer.setData("application/x-step", dragged.dataset.title);
    event.dataTransfer.setDragImage(dragged, 40, 16);
    dragged.classList.add("gh-dragged");
  });
  list.addEventListener("dragover", (event) => {
    if (!dragged) return;
    event.preventDefault();
    const over = event.target.closest("li");
    if (!over || over === dragged) return;
    const { top, height } = over.getBoundingClientRect();
    over[event.clientY < top + height / 2 ? "before" : "after"](dragged);
  });
  list.addEventListener("dragend", () => {
    if (!dragged) return;
    dragged.classList.remove("gh-dragged");
    changed(`${dragged.dataset.title} is step ${position(dragged)}`);
    dragged = null;
  });

  const search = catalogue.querySelector("input");
  list.addEventListener("click", ({ target }) => {
    const step = target.closest("[data-remove]")?.closest("li");
    if (!step) return;
    const neighbour = step.nextElementSibling ?? step.previousElementSibling;
    step.remove();
    (neighbour?.querySelector("[data-handle]") ?? search).focus();
    changed(`${step.dataset.title} is removed`);
  });

  search.addEventListener("input", () => {
    for (const button of catalogue.querySelectorAll("button")) {
      button.hidden = !button.textContent.toLowerCase().includes(search.value.trim().toLowerCase());
    }
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    catalogue.querySelector("button:not([hidden])")?.click();
  });

  catalogue.addEventListener("click", async ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    const query = new URLSearchParams({ [button.dataset.sort]: button.value });
    const reply = await fetch(`${catalogue.dataset.url}?${query}`).catch(() => null);
    if (!reply?.ok || reply.redirected) {
      alert("The step could not be added. Is the portal away, or has your login ended?");
      return;
    }
    list.insertAdjacentHTML("beforeend", (await reply.text()).trim());
    const step = list.lastElementChild;
    step.querySelector("details").open = true;
    step.querySelector("[data-handle]").focus();
    changed(`${step.dataset.title} is added as step ${position(step)}`);
  });
})();
