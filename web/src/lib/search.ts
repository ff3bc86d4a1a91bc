/** Whether each word of a search is in one of the names, whatever its case. An empty search finds all. */
export function searchFor(search: string) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (...names: (string | null | undefined)[]) => {
    const text = names.join("\n").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}
