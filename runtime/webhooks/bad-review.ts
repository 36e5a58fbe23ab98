/** The request is not one that an API server would send. */
export class BadReview extends Error {
  override readonly name = "BadReview";
}
