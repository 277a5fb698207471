// Without this script, the page shows every rival's answer, one after another.
const choice = document.getElementById("rival");
if (choice) {
  const show = () => {
    for (const panel of document.querySelectorAll(".panel")) panel.hidden = panel.dataset.rival !== choice.value;
  };
  choice.addEventListener("change", show);
  choice.closest("p").hidden = false;
  show();
}
