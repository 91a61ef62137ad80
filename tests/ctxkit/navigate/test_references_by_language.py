"""The kinds of use that every language's scope query must tell apart.

A line's comment names the symbols that it certainly uses, and with `?` those that it may use. Each symbol that a
project's comments name must be listed on just those lines, so a line without a comment is a namesake to be dropped.
"""

import re

import pytest

import ctxkit

RUST = {
    "Cargo.toml": '[package]\nname = "shop"\n',
    "src/lib.rs": "pub mod cart;\npub mod till;\n",
    "src/cart.rs": """
pub trait Priced {
    fn price(&self) -> u32;
}
pub struct Cart {
    pub owner: String,
}
impl Cart {
    pub fn new() -> Self { todo!() }
    pub fn len(&self) -> u32 { 1 }
}
impl Priced for Cart {
    fn price(&self) -> u32 { 2 }
}
pub struct Shelf;
impl Shelf {
    pub fn len(&self) -> u32 { 3 }
}
pub fn tax(cents: u32) -> u32 { cents }
#[cfg(test)]
mod tests {
    use super::*;

    fn check() {
        tax(1); // cart.tax
    }
}
""",
    "src/till.rs": """
use crate::cart::{Cart, Priced, Shelf};
use crate::{cart::tax as levy}; // cart.tax

fn ring(shelf: &Shelf, words: Vec<String>, any: &dyn Priced, held: Option<Box<Cart>>) {
    let cart = Cart::new(); // Cart.new

    println!("{}", cart.len()); // Cart.len

    shelf.len();
    assert_eq!(shelf.len(), words.len());
    Vec::<u8>::new();
    held.unwrap().len(); // Cart.len

    words.iter().map(|word| word.len()); // ?Cart.len

    words.iter().map(levy); // cart.tax

    let tax = cart.owner; // Cart.owner

    drop(tax);
    any.price(); // ?Cart.price
}
""",
}
CSHARP = {
    "Model.cs": """
namespace Shop.Model;
public interface IPriced {
    int Price();
}
public class Cart : IPriced {
    public Cart(int size) { }
    public string Owner { get; set; }
    public int Price() { return 1; }
    public static Cart Parse(string text) { return null; }
}
public class Shelf {
    public int Price() { return 2; }
}
public static class Words {
    public static string Shout(this string text) { return text; }
}
""",
    "Till.cs": """
using Shop.Model;
using Basket = Shop.Model.Cart;
namespace Shop.Front;
class Till {
    void Ring(Shelf shelf, IPriced any, List<Cart> carts, string text, int Parse) {
        var cart = new Cart(3); // Cart.Cart

        cart?.Price(); // Cart.Price

        shelf.Price();
        int.Parse(text);
        Log(Parse);
        any.Price(); // ?Cart.Price

        carts.Select(Basket.Parse); // Cart.Parse

        foreach (var one in carts) Log(one.Owner); // Cart.Owner

        text.Shout(); // ?Words.Shout
    }
}
""",
}
KOTLIN = {
    "shop/model/Model.kt": """
package shop.model
interface Priced {
    fun price(): Int
}
class Cart(size: Int) : Priced {
    val owner: String = ""
    override fun price(): Int = 1
    fun trim(): Int = 1
    companion object {
        fun empty(): Cart = TODO()
    }
}
class Shelf {
    fun price(): Int = 2
}
fun tax(cents: Int): Int = cents
fun String.shout(): String = this
""",
    "shop/front/Till.kt": """
package shop.front
import shop.model.*
import shop.model.Cart as Basket

fun ring(shelf: Shelf, any: Priced, carts: List<Cart>, text: String) {
    val cart = Cart(3)
    cart.price() // Cart.price

    shelf.price()
    text.trim()
    any.price() // ?Cart.price

    Basket.empty().trim() // Cart.empty Cart.trim

    carts.map { it.trim() } // ?Cart.trim

    carts.map(::tax) // tax

    val tax = cart.owner // Cart.owner

    println(tax)
    tax(1) // ?tax

    text.shout() // ?shout
}
""",
}
C = {
    "model.h": """
struct cart {
    int size;
};
typedef struct {
    int size;
} shelf_t;
""",
    "model.c": "int tax(int cents) { return cents; }\n",
    "till.c": """
#include "model.h"
#define DOUBLE(x) (2 * tax(x)) // ?tax

void ring(struct cart *cart, shelf_t shelves[], struct stat *file) {
    tax(cart->size); // tax cart.size

    note(shelves[0].size);
    each(cart, tax); // tax

    int tax = 0;
    note(tax);
}
""",
}
CPP = {
    "model.hpp": """
namespace shop {
struct Priced {
    virtual int price() const = 0;
};
class Cart : public Priced {
  public:
    Cart(int size);
    int price() const override;
    int size() const { return 1; }
    int owner;
};
struct Shelf {
    int size() const { return 2; }
};
inline int tax(int cents) { return cents; }
}
""",
    "model.cpp": """
#include "model.hpp"
int shop::Cart::price() const {
    int due = 0;

    return size(); // Cart.size
}
""",
    "till.cpp": """
#include "model.hpp"
using Basket = shop::Cart;
void ring(const shop::Shelf& shelf, shop::Priced* any, std::unique_ptr<Basket> held, std::string text) {
    int count = 0;

    auto cart = new shop::Cart(3); // Cart.Cart

    cart->price(); // Cart.price

    shelf.size();
    text.size();
    held->size(); // Cart.size

    any->price(); // ?Cart.price

    each(shop::tax); // tax

    int tax = cart->owner; // Cart.owner

    note(tax);
}
""",
}
PHP = {
    "Model.php": """<?php
namespace Shop\\Model;
interface Priced {
    function price(): int;
}
class Cart implements Priced {
    public string $owner;
    function __construct(int $size) { }
    function price(): int { return 1; }
    static function format(): static { }
}
class Shelf {
    function price(): int { return 2; }
}
""",
    "Till.php": """<?php
namespace Shop\\Front;
use Shop\\Model\\Cart as Basket;
use Shop\\Model\\{Priced, Shelf};
class Till {
    function __construct(private Shelf $shelf) { }
    function ring(Priced $any, \\DateTime $day, $price) {
        $cart = new Basket(3); // Cart.__construct

        $cart?->price(); // Cart.price

        $this->shelf->price();
        $day->format($price);
        $any->price(); // ?Cart.price

        array_map([$cart, 'price'], []); // ?Cart.price

        echo \\Shop\\Model\\Cart::format()->owner; // Cart.format Cart.owner
    }
}
""",
}
RUBY = {
    "lib/model.rb": """
module Shop
  class Cart
    attr_reader :owner
    def initialize(size); end
    def price; end
    def self.open; end
  end
  class Shelf
    def price; end
  end
end
""",
    "lib/till.rb": """
module Shop
  Basket = Cart
  class Gift < Cart
    def wrap(open)
      puts open

      price # Cart.price
    end
  end
  class Till
    def ring(any)
      puts any

      cart = Shop::Cart.new(3) # Cart.initialize

      cart.owner # Cart.owner

      Shelf.new.price
      File.open("till")
      Basket.open # Cart.open

      any.price # ?Cart.price

      any.map(&:price) # ?Cart.price
    end
  end
end
""",
}
SWIFT = {
    "Model.swift": """
protocol Priced {
    func price() -> Int
}
class Cart: Priced {
    var owner: String = ""
    init(size: Int) { }
    func price() -> Int { return 1 }
}
extension Cart {
    func sorted() -> Int { return 1 }
}
struct Shelf {
    func price() -> Int { return 2 }
}
typealias Basket = Cart
func tax(_ cents: Int) -> Int { return cents }
""",
    "Till.swift": """
func ring(shelf: Shelf, any: Priced, held: Basket?, sizes: [Int]) {
    print(sizes)

    let cart = Cart(size: 3) // Cart.init

    held?.price() // Cart.price

    shelf.price()
    sizes.sorted()
    cart.sorted() // Cart.sorted

    any.price() // ?Cart.price

    sizes.map(tax) // tax

    let tax = cart.owner // Cart.owner

    print(tax)
}
""",
}
SCALA = {
    "Model.scala": """
package shop.model
trait Priced {
  def price(): Int
}
class Cart(size: Int) extends Priced {
  val owner: String = ""
  def price(): Int = 1
}
object Cart {
  def trim(cents: Int): Int = cents
}
class Shelf {
  def price(): Int = 2
}
""",
    "Till.scala": """
package shop.front
import shop.model._
import shop.model.{Cart => Basket}
object Till {
  def ring(shelf: Shelf, any: Priced, text: String, price: Int) = {
    val cart = new Cart(price)
    cart.price() // Cart.price

    shelf.price()
    text.trim()
    any.price() // ?Cart.price

    List(1).map(Basket.trim) // Cart.trim

    println(cart.owner) // Cart.owner
  }
}
""",
}
PROJECTS = {
    "rust": RUST,
    "csharp": CSHARP,
    "kotlin": KOTLIN,
    "c": C,
    "cpp": CPP,
    "php": PHP,
    "ruby": RUBY,
    "swift": SWIFT,
    "scala": SCALA,
}
COMMENT = re.compile(r" (?://|#) (.+)$", re.MULTILINE)


@pytest.mark.parametrize("language", PROJECTS)
def test_uses_are_certain_possible_or_dropped(language, tmp_path):
    expected = set()
    for path, text in PROJECTS[language].items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(COMMENT.sub("", text))
        for number, line in enumerate(text.split("\n"), 1):
            expected |= {(name, path, number) for names in COMMENT.findall(line) for name in names.split()}
    with ctxkit.open(tmp_path) as repo:
        listed = {
            (mark + name, span.path, number)
            for name in {name.lstrip("?") for name, _, _ in expected}
            for span in repo.symbol(name).spans
            for mark, why in (("", "reference"), ("?", "possible_reference"))
            if why in span.why
            for number in range(span.start_line, span.end_line + 1)
        }
    assert listed == expected
