const PLAIN_SETTINGS = /\.(?:ya?ml|ini|cfg|cnf|conf|properties|env|npmrc|pypirc)$/i;
const QUOTED_SETTINGS = /\.(?:json[c5]?|toml|hcl|tf|xml|config)$/i;
const TESTS = /(?:^|[/._-])(?:[Tt]ests?|specs?|e2e)[/._-]|[a-z]Tests?\.\w+$/;
const TRANSLATIONS =
  /(?:^|\/)(?:locales?|i18n|l10n|lang|translations?)\/|(?:^|\/)(?:messages|strings)(?:[_.][\w-]+)?\.(?:json|xml|properties)$/i;

/** Whether this is a settings file whose values need no quotes and run to the end of their line. */
export function hasPlainValues(path: string): boolean {
  return PLAIN_SETTINGS.test(path);
}

/** Whether this is a file of settings, in which a value is never code or a label. */
export function isSettings(path: string): boolean {
  return (hasPlainValues(path) || QUOTED_SETTINGS.test(path)) && !TRANSLATIONS.test(path);
}

/** Whether words under a name such as `password` are made up, as in test code, or are labels, as in translations. */
export function holdsExamples(path: string): boolean {
  return TRANSLATIONS.test(path) || (TESTS.test(path) && !isSettings(path));
}
