// Refuses a file that is too large before it is sent. The server would refuse the whole body, and
// could not show the form again.

const input = document.querySelector("input[data-max-bytes]");

function check(event) {
  const isTooLarge = input.files[0]?.size > Number(input.dataset.maxBytes);
  input.setCustomValidity(isTooLarge ? input.dataset.tooLarge : "");
  if (!input.reportValidity()) event.preventDefault();
}

input?.addEventListener("change", check);
input?.form.addEventListener("submit", check);
