/** In a copy's directory. Short, to leave the project most of the 260 characters that many Windows programs allow a path. */
export const [CHECKOUT, TRIALS, TRASH] = ['w', 'b', 't'];
/** The commands' temporary folder, in the copy's scratch directory. */
export const TEMP = 'temp';
/** In a dependency's layer: what commands wrote to its clone, while another checkout has that. */
export const ASIDE = 'aside';
