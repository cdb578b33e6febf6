import ts from 'typescript';

const isPrivate = (declaration) =>
  (declaration.name && ts.isPrivateIdentifier(declaration.name)) ||
  ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.NonPublicAccessibilityModifier;

const hasComment = (declaration) =>
  ts.getJSDocCommentsAndTags(declaration).some(({ comment }) => comment);

/**
 * The exports of a module, and their members, that lack a doc comment. Each overload needs its own.
 * `isOurs` tells the files to look at from those of Node and other libraries.
 */
export function undocumented(program, file, isOurs) {
  const checker = program.getTypeChecker();
  const missing = new Set();

  function check(name, declarations = []) {
    for (const declaration of declarations) {
      // A function's namespace is described by the function.
      if (ts.isModuleDeclaration(declaration) || isPrivate(declaration)) continue;
      if (isOurs(declaration.getSourceFile().fileName) && !hasComment(declaration)) {
        missing.add(name);
      }
    }
  }

  const module = checker.getSymbolAtLocation(program.getSourceFile(file));
  for (const exported of checker.getExportsOfModule(module)) {
    const isAlias = exported.flags & ts.SymbolFlags.Alias;
    const symbol = isAlias ? checker.getAliasedSymbol(exported) : exported;
    check(exported.name, symbol.declarations);

    const declared = checker.getDeclaredTypeOfSymbol(symbol);
    for (const type of [declared, checker.getTypeOfSymbol(symbol)]) {
      for (const member of (type.isUnion() ? type.types : [type]).flatMap((t) =>
        t.getProperties(),
      )) {
        check(`${exported.name}.${member.name}`, member.declarations);
      }
    }
    if (symbol.flags & ts.SymbolFlags.Interface) {
      const signatures = declared.getCallSignatures().map(({ declaration }) => declaration);
      check(`${exported.name}()`, signatures);
    }
  }
  return [...missing];
}
