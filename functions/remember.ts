const MAX_ANSWERS = 500;
const MAX_QUESTION_LENGTH = 4000;

/** Gives `work`'s answer, or the one it gave before to the same question about `owner`. Never change an answer. */
export type Remember<T> = (owner: object, question: unknown, work: () => T) => T;

/** A bounded memory for pure work. Questions are JSON, and the answers go when their owner does. */
export function rememberAnswers<T>(): Remember<T> {
  const owners = new WeakMap<object, Map<string, T>>();
  return (owner, question, work) => {
    const key = JSON.stringify(question);
    if (key.length > MAX_QUESTION_LENGTH) return work();
    const answers = owners.get(owner) ?? new Map<string, T>();
    owners.set(owner, answers);
    const known = answers.get(key);
    if (known !== undefined) return known;
    if (answers.size >= MAX_ANSWERS) answers.clear();
    const answer = work();
    answers.set(key, answer);
    return answer;
  };
}

/** Does pure `work` once for each object, which must not change. The answer goes when the object does. */
export function rememberEach<Key extends object, T>(work: (key: Key) => T): (key: Key) => T {
  const answers = new WeakMap<Key, { answer: T }>();
  return (key) => {
    let known = answers.get(key);
    if (!known) answers.set(key, (known = { answer: work(key) }));
    return known.answer;
  };
}
