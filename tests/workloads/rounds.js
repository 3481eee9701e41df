// rounds.js TYPESCRIPT FILE: compiles the file once for each line that it reads, and answers with one.
'use strict';
const fs = require('fs');

const typescript = require(process.argv[2]);
const source = fs.readFileSync(process.argv[3], 'utf8').repeat(4);

while (fs.readSync(0, Buffer.alloc(1))) {
    const result = typescript.transpileModule(source, { compilerOptions: { target: 'es5' } });
    fs.writeSync(1, `${result.outputText.length}\n`);
}
