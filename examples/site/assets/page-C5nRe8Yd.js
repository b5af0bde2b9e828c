export function render(app, path) {
  const heading = document.createElement("h1");
  heading.textContent = `This is ${path}`;
  app.replaceChildren(heading);
}
