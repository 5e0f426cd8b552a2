// A number keeps its digits: one that JavaScript would round or respell stays raw JSON, where the browser can.

export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value,
  );

export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));
export const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);
export const asText = (value) => (isNumber(value) ? JSON.stringify(value) : String(value ?? ""));
export const looksNumeric = (text) => /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/.test(text);

// What is no number stays text, so that the server says what is wrong with it.
export const numberFrom = (text) => (looksNumeric(text.trim()) ? parse(text) : text);
