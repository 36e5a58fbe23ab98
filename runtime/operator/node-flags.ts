/** V8 flags for our own entry points. Importing the library never sets them. */
export const NODE_FLAGS = ["--optimize-for-size"];
