// The audit's list of videos, and the verdict on the one that is picked.
(() => {
  const videos = JSON.parse(byId("band-data").textContent);
  const flagged = videos.filter((video) => video.flagged);
  const find = searcher(videos, ({ id }) => [id], ({ title }) => [title]);
  const listed = (query) => (query.trim() || !flagged.length ? find(query) : flagged);
  const share = ({ excess, views }) => excess / Math.max(views, 1);
  let picked;

  function verdict({ id, views, flagged, excess, low, high }) {
    const start = `${id}: ${counted(views, "view")}.`;
    if (!flagged) return `${start} It is not flagged.`;
    const range = high === null
      ? `Its interval starts at ${number(low)}, and the upper end is unknown.`
      : `Its interval is ${number(low)} to ${number(high)}.`;
    return `${start} An estimated ${number(excess)} lie above its organic curve. ${range}`;
  }

  function tally(query, found) {
    if (!found.length) return `No match among this report's ${counted(videos.length, "video")}.`;
    if (query.trim()) return `${counted(found.length, "video")} found.`;
    if (!flagged.length) return "No video is flagged. These are all, the most suspect first.";
    return `${counted(found.length, "flagged video")}. The search finds the others too.`;
  }

  function fill(row, video) {
    row.ariaCurrent = video === picked ? "true" : null;
    addButton(row.insertCell(), video.title || video.id, () => {
      change({ id: video.id }, { step: true });
      byId("suspects").querySelector("[aria-current] button").focus({ preventScroll: true });
      reveal(byId("video-result"));
    });
    const percent = share(video).toLocaleString("en", { style: "percent" });
    for (const text of [number(video.views), number(video.excess), percent, video.score.toFixed(1)]) {
      add(row, "td", {}, text);
    }
  }

  const initial = { query: "", id: null, column: null, descending: false, page: 0 };
  const change = remembered("audit", initial, (state) => {
    const found = listed(state.query);
    picked = found.find(({ id }) => id === state.id) ?? found[0];
    setQuery(byId("which"), state.query);
    byId("tally").textContent = tally(state.query, found);
    byId("video-result").hidden = !picked;
    byId("shown").textContent = picked ? picked.title || picked.id : "";
    byId("verdict").textContent = picked ? verdict(picked) : "";
    if (picked) drawBand(byId("band"), byId("reading"), picked.spans);
    list(found, state);
  });
  const keys = [(video) => video.title || video.id, (video) => video.views, (video) => video.excess, share, (video) => video.score];
  const list = listing(byId("suspects"), { keys, fill, change, pageRows: 10 });
  byId("which").addEventListener("input", ({ target }) => change({ query: target.value, id: null, page: 0 }));
})();
