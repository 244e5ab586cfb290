// What every search box understands: ids, pasted addresses, and names as people type them.

// Drop what a keyboard makes hard to type: case, accents, and the curls of quotes and dashes.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ς: "σ" };
const folded = (text) => text.replace(/[‘’ʼ´`]/g, "'").normalize("NFKD").toLowerCase()
  .replace(/[\u0300-\u036f]/g, "").normalize("NFC").replace(/[ßæœøłđðıς]/g, (letter) => PLAIN[letter])
  .replace(/[“”„«»「」]/g, '"').replace(/[‐-―]/g, "-").replace(/\s+/g, " ").trim();

// Return the id or the @handle in an address of YouTube's or Bilibili's, which their apps share with
// words around it. Other text stays as it is.
function addressed(text) {
  const [address] = text.match(/\b([\w-]+\.)*(youtube(-nocookie)?\.com|youtu\.be|bilibili\.com|b23\.tv)\/[^\s"'”>)]+/i) ?? [];
  if (!address) return text;
  const [, named] = address.match(/[?&](?:v|bvid)=([\w-]+)/)
    ?? address.match(/^[^/]+\/(?:s\/)?(?:shorts|embed|live|v|video|channel|c|user|space)\/([^/?#&]+)/)
    ?? address.match(/\/([^/?#&]+)/) ?? [text, text];
  try {
    return decodeURIComponent(named);
  } catch {
    return named;
  }
}

// Return a search: it gives the items that have the query as an id, and those whose names hold all
// its words in any order. Words in quotes must stand together. An id is never matched in part.
function searcher(items, idsOf, namesOf) {
  const texts = (values) => values.filter((value) => value !== null && value !== "").map(String);
  const squeezed = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");
  let index;
  return (query) => {
    if (!query.trim()) return [...items];
    // Folding many thousand names takes a moment, which a reader who never searches is spared.
    index ??= items.map((item) => {
      const [ids, names] = [texts(idsOf(item)), texts(namesOf(item))];
      // What has no name often goes by its id, whose letters are no words. "Night Market" is both.
      const worded = names.filter((name) => !ids.includes(name) || !/^(?=.*(\d|[a-z][A-Z]))[\w-]+$/.test(name));
      return { item, ids, lowered: ids.map(folded), names: worded.map(folded) };
    });
    const bare = addressed(query.trim().replace(/^["'“‘<]([^"“”]*)["'”’>]$/, "$1").trim());
    const whole = folded(bare);
    // Bilibili writes av170001 for the video that its tables call 170001.
    const asIds = [whole, whole.replace(/^(@|av(?=\d+$))/, "")];
    const typed = /^["“].*["”]$/.test(query.trim()) ? `"${whole.replaceAll('"', "")}"` : whole;
    const words = [...typed.matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);
    const isAddress = addressed(query) !== query;
    // A handle, or a channel's own address, is usually its name without the spaces.
    const handle = (whole.startsWith("@") || isAddress) && squeezed(whole);
    const rank = ({ ids, lowered, names }) => {
      if (ids.includes(bare)) return 4;
      if (asIds.some((id) => lowered.includes(id))) return 3;
      if (names.some((name) => name === whole || (handle && squeezed(name) === handle))) return 2;
      const holds = (word) => lowered.includes(word) || names.some((name) => name.includes(word));
      return !isAddress && words.length && words.every(holds) ? 1 : 0;
    };
    const ranked = index.map((entry) => [rank(entry), entry.item]).filter(([rank]) => rank);
    // Ids may differ in case alone, and then the one that was typed is meant.
    const exact = ranked.some(([rank]) => rank === 4);
    return ranked.filter(([rank]) => !exact || rank !== 3).sort(([a], [b]) => b - a).map(([, item]) => item);
  };
}

// Return a function that writes the sentences on what a query names that is not on the page.
function absentees({ groups, unlisted, unnamed }, noun, noMatch) {
  const others = groups.flatMap(({ reason, ids, names }) => ids.map((id, at) => ({ id, name: names[at] ?? "", reason })));
  const find = searcher(others, ({ id }) => [id], ({ name }) => [name]);
  function whyNoMatch(query) {
    if (/b23\.tv\//.test(query)) return "No match. A short link hides the video's id: open it, and paste the full address.";
    if (addressed(query.trim()).startsWith("@")) return "No match. A handle is found only where the data has it, or a name like it: try the name.";
    if (unlisted) return `No match on this page, but it may be among the ${counted(unlisted, noun)} that it had no room for.`;
    return unnamed ? `No match on this page, where ${counted(unnamed, noun)} can be found by id only.` : noMatch;
  }
  return (parent, query, anyFound) => {
    const found = query.trim() ? find(query) : [];
    const most = anyFound ? 1 : 5;
    for (const { id, name, reason } of found.slice(0, most)) {
      addSentence(parent, reason, `${name && name !== id ? `${name} (${id})` : id}: `);
    }
    if (found.length > most) addSentence(parent, `Also matching, but not listed: ${number(found.length - most)} more.`);
    if (!found.length && !anyFound) addSentence(parent, whyNoMatch(query));
  };
}
