"use strict";

// The token is in the URL's fragment, which browsers send to no server.
const form = document.getElementById("enter");
if (location.hash.length > 1) form.elements.token.value = location.hash.slice(1);
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

// Some mail scanners run scripts, so only a frame opens the link without a click.
if (form.elements.token.value && window.top !== window) form.requestSubmit();
