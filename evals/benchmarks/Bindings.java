// Prints what javac binds each method's name to, in the rows that compilers.py reads. Run it in the project's root.

import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.nio.file.*;
import java.util.*;
import javax.lang.model.element.*;
import javax.tools.*;

class Bindings extends TreePathScanner<Void, Void> {
  static JavacTask task;
  static Trees trees;

  public static void main(String[] paths) throws Exception {
    JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    var files = compiler.getStandardFileManager(null, null, null).getJavaFileObjects(paths);
    // A missing library, such as one of annotations, must not stop the rest from being bound.
    var options = List.of("-proc:none", "-encoding", "UTF-8", "--should-stop=ifError=FLOW");
    task = (JavacTask) compiler.getTask(null, null, null, options, null, files);
    trees = Trees.instance(task);
    var units = task.parse();
    task.analyze();
    for (var unit : units) new Bindings().scan(unit, null);
  }

  @Override public Void visitMethod(MethodTree tree, Void none) {
    if (element() instanceof ExecutableElement method) {
      var owner = (TypeElement) method.getEnclosingElement();
      String name = owner.getSimpleName().isEmpty() ? "" : owner.getSimpleName() + "." + tree.getName();
      long start = trees.getSourcePositions().getStartPosition(getCurrentPath().getCompilationUnit(), tree);
      print("defines", key(method), path(), line(start), lastLine(tree), name);
      printOverridden(method, owner, owner);
    }
    return super.visitMethod(tree, none);
  }

  void printOverridden(ExecutableElement method, TypeElement owner, TypeElement type) {
    for (var parent : task.getTypes().directSupertypes(type.asType())) {
      if (!(task.getTypes().asElement(parent) instanceof TypeElement base)) continue;
      for (var member : base.getEnclosedElements())
        if (member instanceof ExecutableElement other && task.getElements().overrides(method, other, owner))
          print("overrides", key(method), key(other));
      printOverridden(method, owner, base);
    }
  }

  @Override public Void visitIdentifier(IdentifierTree tree, Void none) {
    return printUse(tree);
  }

  @Override public Void visitMemberSelect(MemberSelectTree tree, Void none) {
    return super.visitMemberSelect(tree, printUse(tree));
  }

  @Override public Void visitMemberReference(MemberReferenceTree tree, Void none) {
    return super.visitMemberReference(tree, printUse(tree));
  }

  @Override public Void visitImport(ImportTree tree, Void none) {
    if (tree.isStatic() && tree.getQualifiedIdentifier() instanceof MemberSelectTree name)
      print("uses", name, path(), lastLine(tree));
    return null;
  }

  Void printUse(Tree tree) {
    if (element() instanceof ExecutableElement method) print("uses", key(method), path(), lastLine(tree));
    return null;
  }

  Element element() {
    Element element = trees.getElement(getCurrentPath());
    return element != null && element.getKind() == ElementKind.METHOD ? element : null;
  }

  /** Overloads share a key. */
  static String key(Element method) {
    return method.getEnclosingElement() + "." + method.getSimpleName();
  }

  Path path() {
    return Path.of("").toAbsolutePath().relativize(Path.of(getCurrentPath().getCompilationUnit().getSourceFile().toUri()));
  }

  long lastLine(Tree tree) {
    return line(trees.getSourcePositions().getEndPosition(getCurrentPath().getCompilationUnit(), tree) - 1);
  }

  long line(long position) {
    return position < 0 ? 0 : getCurrentPath().getCompilationUnit().getLineMap().getLineNumber(position);
  }

  static void print(Object... fields) {
    System.out.println(String.join("\t", Arrays.stream(fields).map(String::valueOf).toList()));
  }
}
