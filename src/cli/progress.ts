import yoctoSpinner from 'yocto-spinner';
import { formatExcerpt } from '../util/text.ts';
import { mfaEvents } from '../wiring/mfa.ts';
import { printStderr, TERMINAL_WIDTH } from './terminal.ts';

export interface Progress extends Disposable {
  /** Replaces the text of the spinner, which only a terminal shows. */
  updateSpinner: (text: string) => void;
  /** Like `updateSpinner`, but without a terminal it prints each new `text` once. */
  reportStage: (text: string) => void;
}

/** Reports progress on standard error, except with --verbose, which reserves that stream for the JSON log. */
export function startProgress({ verbose }: { verbose?: boolean }): Progress {
  const spinner = process.stderr.isTTY && !verbose ? yoctoSpinner({ handleSignals: false }) : undefined;
  let lastStage = '';
  let isPaused = false;
  const listeners = new AbortController();
  const { signal } = listeners;
  mfaEvents.addEventListener('prompt', () => ((isPaused = true), spinner?.stop()), { signal });
  mfaEvents.addEventListener('response', () => (isPaused = false), { signal });

  function updateSpinner(text: string): void {
    if (!spinner || isPaused) return;
    spinner.text = formatExcerpt(text, TERMINAL_WIDTH - 6);
    spinner.start();
  }

  return {
    updateSpinner,
    reportStage(text) {
      if (!spinner && !verbose && text !== lastStage) printStderr(text);
      lastStage = text;
      updateSpinner(text);
    },
    [Symbol.dispose]() {
      listeners.abort();
      spinner?.stop();
    },
  };
}
