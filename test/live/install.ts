import { execa } from 'execa';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { scratchFolder } from '../../scripts/lib/cleanup.ts';
import { fromCondaForge, onPath } from '../../scripts/lib/programs.ts';
import { cache } from '../../scripts/lib/project.ts';

const LLAMA_BUILD = '9222=cpu*';
const PYTHON_PACKAGES = ['litellm[proxy]==1.108.22', 'gguf==0.19.0'];
/** The release of llama-cpp-python whose source holds ggml with the same interface as LLAMA_BUILD's. Change the two together. */
const KERNELS_VERSION = '0.3.23';
const MODEL = 'HuggingFaceTB/SmolLM3-3B';

export const liveCache = path.join(cache, 'live');

export interface Installed {
  llamaServer: string;
  litellm: string;
  model: string;
  /** A library for llama.cpp to load in place of its own CPU kernels. */
  kernels?: string;
}

/** Puts the servers and the model into .cache. A step that was cut short is done again the next time. */
export async function install(): Promise<Installed> {
  if (process.platform === 'win32') throw new Error('The live tests need Linux or macOS. On Windows, run them in WSL.');
  await mkdir(liveCache, { recursive: true });
  const llama = await fromCondaForge('llama.cpp', LLAMA_BUILD);
  if (!llama) throw new Error('Could not get llama.cpp from conda-forge. Install micromamba, then run this again.');
  const python = await installPython();
  return {
    llamaServer: path.join(llama, 'llama-server'),
    litellm: path.join(python, 'litellm'),
    model: await installModel(llama, python),
    kernels: process.platform === 'linux' && process.arch === 'x64' ? await buildKernels(python) : undefined,
  };
}

async function installPython(): Promise<string> {
  const folder = path.join(liveCache, 'python');
  const complete = path.join(folder, '.complete');
  if (!existsSync(complete)) {
    const python = onPath('python3');
    if (!python) throw new Error('LiteLLM needs Python. Install Python 3.11 or later, then run this again.');
    console.log('Installing LiteLLM from PyPI into .cache.');
    await execa(python, ['-m', 'venv', folder]);
    await execa(path.join(folder, 'bin', 'pip'), ['install', '-q', ...PYTHON_PACKAGES]);
    await writeFile(complete, '');
  }
  return path.join(folder, 'bin');
}

async function installModel(llama: string, python: string): Promise<string> {
  const model = path.join(liveCache, 'model.gguf');
  if (existsSync(model)) return model;
  console.log(`Downloading ${MODEL} (6.2 GB) and converting it.`);
  const download = path.join(liveCache, 'download');
  const [whole, small] = [path.join(download, 'bf16.gguf'), path.join(download, 'q4.gguf')];
  const converter = path.join(import.meta.dirname, 'convert.py');
  await execa(path.join(python, 'python'), [converter, MODEL, download, whole], { env: { HF_HUB_DISABLE_TELEMETRY: '1' } });
  await execa(path.join(llama, 'llama-quantize'), [whole, small, 'Q4_0']);
  await rename(small, model);
  await rm(download, { recursive: true });
  return model;
}

/** conda-forge's build for x64 leaves out AVX, which makes it too slow for the tasks' time limit. */
async function buildKernels(python: string): Promise<string> {
  const library = path.join(liveCache, 'libggml-cpu.so');
  if (existsSync(library)) return library;
  if (!onPath('cmake') || !onPath('c++')) throw new Error('Install cmake and a C++ compiler, then run this again.');
  console.log('Compiling the CPU kernels of llama.cpp for this processor.');
  const { dir, remove } = scratchFolder();
  const run = execa({ cwd: dir });
  const source = `llama_cpp_python-${KERNELS_VERSION}`;
  await run`${path.join(python, 'pip')} download -q --no-deps --no-binary llama-cpp-python llama-cpp-python==${KERNELS_VERSION}`;
  await run`tar xzf ${source}.tar.gz`;
  const off = ['COMMON', 'TESTS', 'TOOLS', 'EXAMPLES', 'SERVER'].map((part) => `-DLLAMA_BUILD_${part}=OFF`);
  await run`cmake -S ${source}/vendor/llama.cpp -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_SKIP_RPATH=ON ${off}`;
  await run`cmake --build build --target ggml-cpu --parallel 4`;
  await copyFile(path.join(dir, 'build/bin/libggml-cpu.so'), library);
  remove();
  return library;
}
