// What the recorder's scripts share. `answers.js` runs beside the app's scripts, and the others in an isolated world.
declare const recorderConfig: {
  /** The name of the events that pass between the two worlds. It is random, so that the app cannot listen for them. */
  channel: string;
  /** The text of `toolbar.css`. */
  styles: string;
};

/** Sends JSON to retap. Only the isolated world has this function. */
declare function retapRecord(json: string): void;

/** What the next click points at, in place of reaching the app. */
type Pointing = "visible" | "text" | "value" | "hover";

/** How an element takes keys. The keys of an `unknown` one may go to a field that no script can see. */
type InputKind = "line" | "lines" | "picker" | "select" | "file" | "toggle" | "other" | "unknown";

/** The element at a point, or else the one with the focus. */
interface RecorderQuestion {
  /** `kind` describes that element, `spot` also reads the document, and `field` also remembers the element for `value`. */
  ask: "kind" | "spot" | "field" | "value";
  point?: { x: number; y: number };
}

interface RecorderAnswer {
  /** Tells the element from every other, in any document. */
  key: string;
  kind: InputKind;
  value: string;
  /** Whether the browser can offer values for the field, which need no keys. */
  hasChoices?: boolean;
  spot?: object;
}
