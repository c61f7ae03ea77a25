import { HCL_PATH } from '../../paths.ts';
import type { Form } from '../form.ts';

export const terraformForm: Form = {
  paths: { configuration: HCL_PATH },
  contentMatchers: { moduleCall: (content, path) => HCL_PATH.test(path) && /\bsource\s*=\s*"[.$]/.test(content) },
  hasObjects: (_, path) => HCL_PATH.test(path),
  // The parser is WebAssembly, which a repository without a relevant HCL file should not have to compile.
  async load(candidatePaths, { maxHclStepCount }) {
    if (!candidatePaths.values().some((path) => HCL_PATH.test(path))) return undefined;
    const [{ findTerraformEntryPoints }, { restoreAlignment }, parser] = await Promise.all([
      import('./entry-points.ts'),
      import('../../syntax/hcl/align.ts'),
      import('../../syntax/hcl/parser.ts'),
    ]);
    await parser.loadHclParser();
    return {
      entryPointFinders: [findTerraformEntryPoints],
      findFormatter: (path) => (HCL_PATH.test(path) ? restoreAlignment : undefined),
      // The limit is fatal for every entry point, because one that was not parsed could use a selected file.
      limitEvaluation: (evaluate) => parser.limitParserSteps(evaluate, maxHclStepCount),
      finishEntryPoint: parser.finishEntryPoint,
    };
  },
};
