// The search box for channels and test videos.
(() => {
  const data = JSON.parse(byId("lookup-data").textContent);
  const MOST_CHANNELS = 5;
  const videos = data.videos.map(([id, title, channel, channelId, days, forecast, low, high, actual]) => (
    { id, title, channel, channelId, days, forecast, low, high, actual }
  ));
  const findVideos = searcher(videos, (video) => [video.id, video.title, video.channel, video.channelId]);
  const findChannels = searcher(data.channels, (channel) => channel.slice(0, 2));

  function fill(row, { id, title, channel, days, forecast, low, high, actual }) {
    const details = [channel, id, days && `day ${days}`].filter(Boolean).join(", ");
    add(add(row, "td", {}, title || id), "small", {}, details);
    for (const text of [number(forecast), `${number(low)} to ${number(high)}`, number(actual)]) {
      add(row, "td", {}, text);
    }
  }

  function describe([id, name, count, usual]) {
    const named = name === id ? name : `${name} (${id})`;
    return `Channel ${named}: ${number(count)} in the data, with a median of ${number(usual)} ${data.counted}.`;
  }

  const change = remembered("search", { query: "", column: null, descending: false, page: 0 }, (state) => {
    const found = findVideos(state.query);
    const channels = state.query.trim() ? findChannels(state.query) : [];
    const lines = channels.slice(0, MOST_CHANNELS).map(describe);
    if (channels.length > MOST_CHANNELS) lines.push(`${counted(channels.length, "channel")} match in all.`);
    lines.push(found.length ? `${counted(found.length, "test row")}.` : "No match among the test videos.");
    setQuery(byId("search"), state.query);
    byId("matches").replaceChildren();
    for (const line of lines) add(byId("matches"), "p", {}, line);
    list(found, state);
  });
  const keys = [(video) => video.title || video.id, ...["forecast", "low", "actual"].map((key) => (video) => video[key])];
  const list = listing(byId("found"), { keys, fill, change, pageRows: 15 });
  byId("search").addEventListener("input", ({ target }) => change({ query: target.value, page: 0 }));
})();
