"use strict";

// The token is in the URL's fragment, which browsers send to no server. It moves from the address
// bar to this tab's history entry, where a reload or the Back button finds it.
const form = document.getElementById("enter");
const token = location.hash.slice(1) || history.state?.token || "";
form.elements.token.value = token;
history.replaceState({ token }, "", location.pathname);
addEventListener("hashchange", () => location.reload());

// Some mail scanners run scripts, so only a frame opens the link without a click.
if (token && window.top !== window) form.requestSubmit();
