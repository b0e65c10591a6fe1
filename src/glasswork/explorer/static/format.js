// Numbers and cells as text.

const DAY = 86_400_000;
const significant = [1, 2, 3, 4].map((digits) => new Intl.NumberFormat("en", { maximumSignificantDigits: digits }));
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (value) => whole.format(value);

export function number(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(1).replaceAll("-", "−");
  return (size >= 1000 ? whole : significant[digits - 1]).format(value).replace("-", "−");
}

/** A contribution, to the decimals that suit the largest one shown beside it. */
export function signed(value, largest) {
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(largest || 1)));
  if (decimals > 6) return number(value);
  const text = decimals ? Math.abs(value).toFixed(decimals) : count(Math.abs(value));
  return /[1-9]/.test(text) ? `${value < 0 ? "−" : "+"}${text}` : text;
}

export const percent = (share, decimals = 0) => (share === null ? "–" : `${(100 * share).toFixed(decimals)}%`);

export const day = (days) => new Date(days * DAY).toISOString().slice(0, 10);

/** Years and codes read better without a separator. */
const plain = (value, digits) =>
  Math.abs(value) < 10_000 ? number(value, digits).replace(",", "") : number(value, digits);

export const cell = (value) => (value === null ? "missing" : typeof value === "number" ? plain(value, 4) : value);

/** A place along a feature's axis, in few characters. */
export function tick(axis, place) {
  if (axis.levels) return cell(axis.levels[Math.round(place)]);
  if (axis.kind === "date") return axis.high - axis.low > 120 ? day(place).slice(0, 7) : day(place).slice(5);
  return Math.abs(place) >= 10_000 && Math.abs(place) < 1e12 ? compact.format(place) : plain(place, 4);
}
