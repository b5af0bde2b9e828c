const { render } = await import("./page-C5nRe8Yd.js");
render(document.querySelector("#app"), location.pathname);
