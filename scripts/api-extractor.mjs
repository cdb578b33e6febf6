import { join } from 'node:path';
import {
  ConsoleMessageId,
  Extractor,
  ExtractorConfig,
  ExtractorLogLevel,
} from '@microsoft/api-extractor';
import { root } from './run.mjs';

/**
 * Runs API Extractor on a declaration file, and says whether it found nothing to object to.
 * @param {string} entry
 * @param {Partial<import('@microsoft/api-extractor').IConfigFile>} settings
 * @param {import('@microsoft/api-extractor').IExtractorInvokeOptions} [options]
 */
export function extract(entry, settings, options) {
  const compilerOptions = {
    target: 'es2022',
    lib: ['es2023', 'esnext.disposable'],
    module: 'node16',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
  };
  const config = ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(root, 'package.json'),
    configObject: {
      projectFolder: root,
      mainEntryPointFilePath: entry,
      compiler: { overrideTsconfig: { compilerOptions, files: [entry] } },
      newlineKind: 'lf',
      messages: {
        compilerMessageReporting: { default: { logLevel: ExtractorLogLevel.Error } },
        extractorMessageReporting: {
          'ae-incompatible-release-tags': { logLevel: ExtractorLogLevel.Error },
        },
      },
      ...settings,
    },
  });
  const { succeeded } = Extractor.invoke(config, {
    ...options,
    messageCallback(message) {
      if (message.messageId === ConsoleMessageId.Preamble) message.handled = true;
    },
  });
  return succeeded;
}
