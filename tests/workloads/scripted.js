// Cases for the tests of Node, each named by an argument such as `split` or `churn=2`.
'use strict';
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');

let sink = 0;

// In milliseconds, of the whole process. With --single-threaded that is this thread's.
function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function during(seconds, work) {
  for (const end = cpuTime() + 1000 * seconds; cpuTime() < end;) work();
}

function burn(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) & 0xffff; // the loop of burn
  return sum;
}

function gate() {
  fs.writeSync(1, 'ready\n');
  fs.readSync(0, Buffer.alloc(1));
}

// Three functions with a known split. It prints the time that each has taken.

function heavy() {
  return burn(300000); // heavy calls
}

function middling() {
  return burn(200000);
}

function light() {
  return burn(100000);
}

// While a hypervisor holds the CPU back, the clock goes on but no sample is taken. So no part counts
// for more than twice its time in the round before.
function split(seconds) {
  const spent = { heavy: 0, middling: 0, light: 0 };
  const last = { heavy: Infinity, middling: Infinity, light: Infinity };
  let before = cpuTime();
  during(seconds, function timed() {
    for (const part of [heavy, middling, light]) {
      for (let i = 0; i < 4; i++) sink += part();
      const now = cpuTime();
      spent[part.name] += Math.min(now - before, 2 * last[part.name]);
      last[part.name] = now - before;
      before = now;
    }
  });
  fs.writeSync(1, JSON.stringify(spent) + '\n');
}

// Short calls, so that many samples fall where a frame is half built, or there is none.

function first(list, n) {
  return second(list, n, 1, 2, 3) + 1; // first calls
}

function second(list, n) {
  return third(list, n) + 1; // second calls
}

function third(list, n, missing) {
  const key = 'k' + (n & 7);
  return list.indexOf(key) + fourth.call(missing, n) + fourth.apply(missing, [n]);
}

function fourth(n) {
  return n & 3;
}

function links() {
  const list = ['k1', 'k2', 'k3'];
  for (let n = 0; n < 20000; n++) sink = first(list, n);
}

function chain(seconds) {
  during(seconds, links);
}

// With the right flags, each collection moves code or drops it.
function upheaval(seconds) {
  during(seconds, () => {
    chain(0.06);
    global.gc();
  });
}

// Every way to have a name.

class Shape {
  constructor() {
    this.size = burn(30000);
  }

  get area() {
    return burn(30000);
  }

  draw() {
    return burn(30000);
  }
}

const table = {};
table.inferred = function () {
  return burn(30000);
};

function größe_计算_𝒳() {
  return burn(30000);
}

function* numbers() {
  yield burn(30000);
}

function byKey(a, b) {
  return burn(15000) * 0 + a - b;
}

async function innerTask() {
  await null;
  return burn(30000);
}

function matches() {
  return /(a|b)*c/.test('ab'.repeat(40));
}

async function kinds(seconds) {
  for (const end = cpuTime() + 1000 * seconds; cpuTime() < end;) {
    const shape = new Shape();
    sink = shape.area + shape.draw() + table.inferred() + größe_计算_𝒳() + matches();
    for (const number of numbers()) sink += number;
    sink += [3, 1, 2].sort(byKey)[0];
    sink += [30000].map((rounds) => burn(rounds))[0]; // an arrow
    sink += await innerTask();
  }
}

// Source in each form that a string can have. The function is on the line that its name says.
function sources(seconds) {
  const text = (line, breaks) => `${breaks}(function line${line}(work) { return work(30000); })`;
  const run = (source, options) => vm.runInThisContext(source, options);
  const functions = [
    run(text(4, '\r\n\r\n\r'), { filename: 'returns.js' }),
    run(text(3, '/* 计算 */\u2028\n'), { filename: 'wide.js' }),
    run(`\n\n\n${text(5, '\n'.repeat(4))}`.slice(3), { filename: 'sliced.js' }),
    run(text(200001, '// many\n'.repeat(200000)), { filename: 'long.js' }),
    run(text(12, '\n'), { filename: 'file:///a%20folder/offset.js', lineOffset: 10 }),
  ];
  during(seconds, () => functions.forEach((each) => each(burn)));
}

// Together, the tables of their lines are more than functop keeps.
function hoard() {
  const kept = (global.hoarded = []);
  for (let n = 0; n < 10; n++) {
    const source = `${'\n'.repeat(2000000 + n)}(function hoard${n}(work) { return work(30000); })`;
    const made = vm.runInThisContext(source, { filename: `hoard${n}.js` });
    kept.push(made);
    during(0.05, () => made(burn));
  }
  during(0.05, () => kept[0](burn));
}

// Functions of one shape take each other's place. Only made_N ever calls witness_N.
// It prints the time that each N has taken.
function churn(seconds) {
  const spent = {};
  let generation = 0;
  during(seconds, () => {
    const n = 10000 + generation++;
    const made = vm.runInThisContext(`(function () {
      function witness_${n}(rounds) {
        let sum = 0;
        for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) & 0xffff;
        return sum;
      }
      return function made_${n}() { return witness_${n}(2000); };
    })()`);
    const before = cpuTime();
    during(0.01 * (1 + n % 5), () => {
      for (let i = 0; i < 100; i++) sink = made();
    });
    spent[n] = cpuTime() - before;
    global.gc();
  });
  fs.writeSync(1, JSON.stringify(spent) + '\n');
}

// Its callee makes it deoptimise while it waits, and goes on working.
function deoptimise(seconds) {
  const optimiser = (name) => new Function('f', `%${name}(f)`);
  const [prepare, optimise, drop] =
    ['PrepareFunctionForOptimization', 'OptimizeFunctionOnNextCall', 'DeoptimizeFunction']
      .map(optimiser);
  function traitor(isTime) {
    if (isTime) drop(victim);
    return burn(isTime ? 3000000 : 1);
  }
  function bystander(isTime) {
    return burn(isTime ? 1 : 2);
  }
  function accomplice(isTime) {
    return traitor(isTime);
  }
  function victim(isTime) {
    return accomplice(isTime) + bystander(isTime);
  }
  optimiser('NeverOptimizeFunction')(traitor);
  during(seconds, () => {
    [victim, accomplice, bystander].forEach(prepare);
    victim(false);
    optimise(victim);
    victim(false);
    victim(true);
  });
}

// Closures that are dead, and their memory used again, long before a sample is read.
function closures(seconds) {
  const kept = [];
  during(seconds, function allocate() {
    for (let round = 0; round < 200; round++) {
      const items = Array.from({ length: 100 }, function create(_, i) { return { i, round }; });
      kept[round * 7 % 1000] = items
        .map(function wrap(item) { return function unwrap() { return [item.i, round]; }; })
        .filter(function select(get) { return get()[0] & 1; });
    }
  });
}

// (func (export "spin") (param i32) ...) counts down, and calls an import at the end.
function wasm(seconds) {
  const section = (id, ...bytes) => [id, bytes.length, ...bytes];
  const name = (text) => [text.length, ...Buffer.from(text)];
  const countDown = [0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b];
  const body = [0, ...countDown, 0x20, 0, 0x10, 0, 0x0b];
  const module = new WebAssembly.Module(new Uint8Array([
    0, ...Buffer.from('asm'), 1, 0, 0, 0,
    ...section(1, 1, 0x60, 1, 0x7f, 0),
    ...section(2, 1, ...name('js'), ...name('done'), 0, 0),
    ...section(3, 1, 0),
    ...section(7, 1, ...name('spin'), 0, 1),
    ...section(10, 1, body.length, ...body),
  ]));
  const done = function fromWasm() { sink = burn(50000); };
  const { spin } = new WebAssembly.Instance(module, { js: { done } }).exports;
  during(seconds, function intoWasm() { spin(200000); });
}

function addon(path) {
  const module = { exports: {} };
  process.dlopen(module, path);
  during(0.15, function intoAddon() {
    module.exports.work(function fromAddon() { sink = burn(100000); });
  });
}

function inWorker() {
  while (!fs.existsSync(workerData)) sink = burn(3000000);
  parentPort.once('message', () => {}); // so that its heap stays
  parentPort.postMessage('done');
}

// They work until that file exists.
function workers(workerData) {
  const work = () =>
    new Promise((done) => new Worker(__filename, { workerData }).once('message', done));
  return Promise.all([work(), work()]);
}

async function main() {
  const cases = {
    gate, split, chain, upheaval, kinds, sources, churn, deoptimise, closures, wasm, addon,
    workers, hoard,
  };
  // Old closures stay where they are while functop loads its files.
  global.gc();
  global.gc();
  for (const argument of process.argv.slice(2)) {
    const [name, value] = argument.split('=');
    await cases[name](value);
  }
  process.exit();
}

if (isMainThread) main();
else inWorker();
