// Yarn reads its settings in every folder above a project, and fails on a file that the sandbox keeps closed.
// This makes such a file seem empty. Yarn finds the same settings, without their secrets, in the private home.
const fs = require("fs");
const path = require("path");

const isClosed = (file) => {
  if (typeof file !== "string" || ![".npmrc", ".yarnrc", ".yarnrc.yml"].includes(path.basename(file))) return false;
  try {
    fs.closeSync(fs.openSync(file, "r"));
    return false;
  } catch (error) {
    return error.code === "EACCES" || error.code === "EPERM";
  }
};

if (/yarn/.test(path.basename(process.argv[1] ?? ""))) {
  for (const name of ["readFile", "readFileSync"]) {
    const read = fs[name];
    fs[name] = (file, ...rest) => read(isClosed(file) ? "/dev/null" : file, ...rest);
  }
}
