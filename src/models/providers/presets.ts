import { defaultProviders, type ProviderSettings } from './settings.ts';

export interface Preset {
  /** The provider's name in settings and in `provider/model`. */
  name: string;
  label: string;
  settings: ProviderSettings;
  /** Set where the address differs from one user to the next: what to ask for. */
  askUrl?: string;
}

const hosted = (baseUrl: string, apiKeyEnv: string): ProviderSettings => ({ baseUrl, api: 'chat', apiKeyEnv });
const local = (port: number): Pick<Preset, 'settings' | 'askUrl'> => ({
  settings: { baseUrl: `http://localhost:${port}/v1`, api: 'chat' },
  askUrl: 'The address of your server',
});

export const presets: readonly Preset[] = [
  { name: 'openai', label: 'OpenAI', settings: defaultProviders.openai },
  {
    name: 'azure',
    label: 'Azure OpenAI',
    settings: {
      baseUrl: 'https://YOUR-RESOURCE.openai.azure.com/openai/v1',
      api: 'responses',
      apiKeyEnv: 'AZURE_OPENAI_API_KEY',
    },
    askUrl: 'The address of your resource. Models go by the names of your deployments',
  },
  {
    name: 'anthropic',
    label: 'Anthropic',
    settings: { ...hosted('https://api.anthropic.com/v1', 'ANTHROPIC_API_KEY'), api: 'messages' },
  },
  {
    name: 'gemini',
    label: 'Gemini',
    settings: hosted('https://generativelanguage.googleapis.com/v1beta/openai', 'GEMINI_API_KEY'),
  },
  { name: 'openrouter', label: 'OpenRouter', settings: hosted('https://openrouter.ai/api/v1', 'OPENROUTER_API_KEY') },
  { name: 'deepseek', label: 'DeepSeek', settings: hosted('https://api.deepseek.com', 'DEEPSEEK_API_KEY') },
  { name: 'zai', label: 'Z.AI', settings: hosted('https://api.z.ai/api/paas/v4', 'ZAI_API_KEY') },
  { name: 'zai-coding', label: 'Z.AI Coding Plan', settings: hosted('https://api.z.ai/api/coding/paas/v4', 'ZAI_API_KEY') },
  { name: 'litellm', label: 'LiteLLM', ...local(4000) },
  { name: 'ollama', label: 'Ollama', ...local(11434) },
  { name: 'lmstudio', label: 'LM Studio', ...local(1234) },
  { name: 'llamacpp', label: 'llama.cpp', ...local(8080) },
];

type Address = { name: string; baseUrl: string };

export const isAzure = ({ name, baseUrl }: Address): boolean =>
  name === 'azure' || /^https:\/\/[^/]+\.azure\.(com|us|cn)\/openai\b/.test(baseUrl);

export const isOllama = ({ name, baseUrl }: Address): boolean => name === 'ollama' || /:11434(\/|$)/.test(baseUrl);

export const isOpenRouter = ({ name, baseUrl }: Address): boolean => (vendorAt(baseUrl)?.name ?? name) === 'openrouter';

/** The hosted vendor whose own address this is. */
export function vendorAt(baseUrl: string): Preset | undefined {
  return presets.find(({ settings, askUrl }) => !askUrl && `${baseUrl}/`.startsWith(`${settings.baseUrl}/`));
}
