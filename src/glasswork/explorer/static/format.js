// Numbers and cells as text.

const DAY = 86_400_000;
const significant = Array.from({ length: 15 }, (_, at) => new Intl.NumberFormat("en", { maximumSignificantDigits: at + 1 }));
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (value) => whole.format(value);

export function number(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(1).replaceAll("-", "−");
  return (size >= 1000 ? whole : significant[digits - 1]).format(value).replace("-", "−");
}

/** How many digits every value in a range of `span` around this one has in common. */
export const sharedDigits = (value, span) =>
  span > 0 ? Math.min(10, Math.max(0, Math.floor(Math.log10(Math.abs(value) / span)))) : 0;

/** A number with `digits` more than it shares with its neighbours, so that 1.0012 and 1.0014 stay apart. */
export function precise(value, span, digits = 4) {
  const shared = sharedDigits(value, span);
  return shared && Math.abs(value) >= 1e-4 && Math.abs(value) < 1e12 && span < 100
    ? significant[Math.min(digits, 3) + shared - 1].format(value).replace("-", "−")
    : number(value, digits);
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
  if (sharedDigits(place, axis.high - axis.low)) {
    const text = precise(place, axis.high - axis.low);
    return Math.abs(place) < 10_000 ? text.replace(",", "") : text;
  }
  return Math.abs(place) >= 10_000 && Math.abs(place) < 1e12 ? compact.format(place) : plain(place, 4);
}
