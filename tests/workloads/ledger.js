// Calls ftruncate() a known number of times, and waits in known ways. The arguments name cases.
'use strict';
const fs = require('fs');

const file = fs.openSync('ledger', 'w');

function gate() {
    fs.writeSync(1, 'ready\n');
    fs.readSync(0, Buffer.alloc(1));
}

function note() {
    fs.ftruncateSync(file); // in note
}

function cuts(first, second) {
    for (let i = 0; i < first; i++)
        note(); // first cut
    for (let i = 0; i < second; i++)
        note(); // second cut
}

// Each is collected before the next, of the same shape, is made. twinN cuts N times.
function twins() {
    for (let number = 10; number < 16; number++) {
        runTwin(number);
        gate();
        global.gc();
    }
}

function runTwin(times) {
    const twin = new Function('note', `return function twin${times}() { note(); }`)(note);
    for (let i = 0; i < times; i++)
        twin();
}

// Its closures are young, and the collector moves them all the time.
function closures() {
    for (let i = 0; i < 20000; i++) {
        const litter = new Array(1000).fill(i);
        const brief = () => litter.length && note();
        brief();
    }
}

function doze() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
}

// A fork and an exec. The child takes over the gates.
function spawn() {
    require('child_process').execFileSync(process.execPath, [__filename, 'gate', 'few', 'gate', 'few', 'gate'],
                                          { stdio: 'inherit' });
}

// An exec alone. The next program goes on with the cases after this one.
function again() {
    const rest = process.argv.slice(process.argv.indexOf('again') + 1);
    process.execve(process.execPath, [process.execPath, ...process.execArgv, __filename, ...rest]);
}

const cases = {
    gate, twins, closures, doze, spawn, again,
    few() { cuts(30, 12); },
    many() { cuts(30000, 12000); },
};
function main() {
    for (const name of process.argv.slice(2))
        cases[name]();
}
main();
