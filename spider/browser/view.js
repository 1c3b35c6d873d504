// What `view.py` asks of a page that is open. The first argument names the step.
async ([step, ...values]) => {
  function* textNodes() {
    const walker = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.data.trim() && !node.parentElement?.closest("script, style")) yield node;
    }
  }

  async function pixelsOf(png, width, height) {
    const bytes = Uint8Array.from(atob(png), sign => sign.charCodeAt(0));
    const canvas = new OffscreenCanvas(width, height).getContext("2d");
    canvas.fillStyle = "white";
    canvas.fillRect(0, 0, width, height);
    canvas.drawImage(await createImageBitmap(new Blob([bytes])), 0, 0);
    return canvas.getImageData(0, 0, width, height).data;
  }

  const steps = {
    // A picture that is decoded at leisure is blank in a screenshot.
    loadPicturesNow() {
      for (const picture of document.images) Object.assign(picture, { loading: "eager", decoding: "sync" });
    },

    height: () => document.documentElement.scrollHeight,

    read: () => [document.body?.innerText ?? "", [...textNodes()].map(node => node.data)],

    // The text is compared as text. Where it differs, it must not move all that follows it.
    keepOnly(texts) {
      const kept = new Set(texts);
      for (const node of [...textNodes()]) if (!kept.has(node.data)) node.data = "…";
    },

    // Their numbers, row by row.
    async differingTiles(one, other, width, height, side) {
      const [ours, theirs] = await Promise.all([one, other].map(png => pixelsOf(png, width, height)));
      const counts = new Map();
      for (let at = 0; at < ours.length; at += 4) {
        const apart = channel => Math.abs(ours[at + channel] - theirs[at + channel]);
        if (ours[at] === theirs[at] && ours[at + 1] === theirs[at + 1] && ours[at + 2] === theirs[at + 2]) continue;
        if (Math.max(apart(0), apart(1), apart(2)) < 24) continue;
        const x = at / 4 % width, y = Math.floor(at / 4 / width);
        const tile = Math.floor(y / side) * (width / side) + Math.floor(x / side);
        counts.set(tile, (counts.get(tile) ?? 0) + 1);
      }
      return [...counts].filter(([, count]) => count >= side).map(([tile]) => tile);
    },
  };
  return steps[step](...values);
}
