"""One small file per language. Each has `Cart`, with a documented `total`, as far as its language allows."""

import pytest

SAMPLES = {
    "cart.py": '''"""Carts."""
from .tax import rate

LIMIT = 3


class Cart(shop.Base):
    size = 0

    @cached
    def total(self, item: Item):
        """Add it up."""
        local = rate(item)
        return local


def empty():
    return Cart()
''',
    "cart.js": """const { rate } = require("./tax");

const LIMIT = 3;

class Cart extends Base {
  size = 0;

  /** Add it up. */
  total(item) {
    const local = rate(new Item());
    return local;
  }
}

export const empty = () => new Cart();
""",
    "cart.ts": """import { rate } from "./tax";

export const LIMIT = 3;

export class Cart<T> extends Base<T> {
  private size = 0;

  /** Add it up. */
  total(item: Item): number {
    const local = rate(item);
    return local;
  }
}

export function empty() {}
""",
    "cart.tsx": """import { rate } from "./tax";

const LIMIT = 3;

export default class Cart extends React.Base<Props> {
  size = 0;

  /** Add it up. */
  total(item: number) {
    const local = rate(item);
    return <Item price={local} />;
  }
}

const empty = () => <div />;
""",
    "cart.go": """package shop

import "example.com/tax"

const LIMIT = 3

type Cart struct {
\t*Base
\tsize int
}

// Add it up.
func (c *Cart) total(item Item) int {
\tvar local = tax.rate(item)
\treturn local
}

func empty() {}
""",
    "cart.rs": """use crate::tax::rate;

const LIMIT: u32 = 3;

pub struct Cart<T> {
    size: T,
}

impl<T> Base for Cart<T> {
    /// Add it up.
    #[inline]
    fn total(&self, item: Item) -> u32 {
        let local = rate(item);
        local
    }
}

fn empty() {}
""",
    "Cart.java": """package shop;

import shop.tax.Tax;

public class Cart extends Base<Item> {
    static final int LIMIT = 3;
    private int size;

    /** Add it up. */
    @Override
    public int total(Item item) {
        int local = Tax.rate(item);
        return local;
    }

    static void empty() {}
}
""",
    "cart.c": """#include "tax.h"

#define LIMIT 3

typedef struct {
    int size;
} Cart;

/* Add it up. */
static int *total(Item *item) {
    int *local = rate(item);
    return local;
}

void empty(void);
""",
    "cart.cpp": """#include "tax.h"

namespace shop {

constexpr int LIMIT = 3;

class Cart : public Base<int> {
    int size;
};

/// Add it up.
int Cart::total(const Item& item) const {
    int local = tax::rate(item);
    return local;
}

void empty() {}

}  // namespace shop
""",
    "Cart.cs": """using Shop.Tax;

namespace Shop;

public class Cart : Base<Item>
{
    const int LIMIT = 3;
    public int size { get; set; }

    /// <summary>Add it up.</summary>
    [Pure]
    public int total(Item item)
    {
        var local = Tax.rate(item);
        return local;
    }

    static void empty() {}
}
""",
    "cart.rb": """require_relative "tax"

module Shop
  class Cart < Base
    LIMIT = 3
    attr_reader :size

    # Add it up.
    def total(item)
      local = rate(Item.new)
      local
    end

    def self.empty; end
  end
end
""",
    "Cart.php": """<?php
namespace Shop;

use Shop\\Tax\\Rate;

class Cart extends Base
{
    const LIMIT = 3;
    private $size;

    /** Add it up. */
    public function total(Item $item): int
    {
        $local = rate($item);
        return $local;
    }
}

function empty_cart() {}
""",
    "Cart.kt": """package shop

const val LIMIT = 3

class Cart : Base() {
    val size = 0

    /** Add it up. */
    fun total(item: Item): Int {
        val local = rate(item)
        return local
    }
}

fun empty() {}
""",
    "Cart.swift": """import Tax

let LIMIT = 3

class Cart: Base {
    var size: Int {
        let local = 0
        return local
    }

    /// Add it up.
    func total(of item: Item) -> Int {
        return rate(item)
    }
}

func empty() {}
""",
    "Cart.scala": """package shop

class Cart extends Base {
  val LIMIT = 3
  val size = {
    val local = 0
    local
  }

  /** Add it up. */
  def total(item: Item): Int =
    rate(item)

  /** Nothing. */
  def empty() = ()
}
""",
    "cart.sh": """LIMIT=3
export size=0

# Add it up.
total() {
  local local=1
  rate "$1"
}

function empty {
  :
}
""",
}


@pytest.fixture(params=SAMPLES)
def sample(request):
    """A file's name and text."""
    return request.param, SAMPLES[request.param]
